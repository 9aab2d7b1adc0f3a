package broker

import "github.com/ferrymq/ferry/broker/settings"

// logs reports whether the settings have such events logged, which is all that they cost otherwise.
func (s *Session) logs(event settings.Events) bool { return s.parts.Settings.Plugins().Log&event != 0 }

func (s *Session) log(what string, err error, details ...any) {
	if details = append(details, "client", s.inner.String(), "user", s.inner.NamedUser()); err != nil {
		details = append(details, "error", err)
	}
	s.parts.Term.Logger.Info(what, details...)
}

// logged returns the outcome of a transaction's step, which it logs if the settings say so.
func (t *Tx) logged(step string, err error) error {
	if t.session.logs(settings.LogTransactions) {
		t.session.log("a transaction was "+step, err, "xid", t.inner.XID)
	}
	return err
}
