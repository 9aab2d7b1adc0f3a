package node

import (
	"context"
	"fmt"

	"github.com/ferrymq/ferry/broker/report"
)

// watchSecurity follows the LDAP directory, and has trouble with it or with the certificates shown.
func (n *node) watchSecurity(ctx context.Context) {
	name := n.member.Status().Name
	if err := n.clients.CertificateStatus().Invalid; err != nil {
		n.Logger.Error("TLS clients will fail until the files are replaced", "error", err)
	}
	n.admin.Watch(func() (problems []report.Problem) {
		if err := n.clients.CertificateStatus().Refused; err != nil {
			problems = append(problems, report.Problem{
				Condition: "certificate-refused", Severity: report.Warning,
				Text:   fmt.Sprintf("%s keeps its previous TLS certificates: %v.", name, err),
				Advice: "Replace the files with valid ones before the node restarts.",
			})
		}
		if err := n.access.LDAPFailure(); err != nil {
			problems = append(problems, report.Problem{
				Condition: "ldap-failing", Severity: report.Warning,
				Text:   fmt.Sprintf("%s cannot use the LDAP directory, so rights stay as they are and new users cannot log in.", name),
				Advice: "The node's log has the directory's error.",
			})
		}
		return problems
	})
	go n.access.FollowLDAP(ctx, n.Logger, func() {
		if b := n.broker.Load(); b != nil {
			b.CheckAccess()
		}
	})
}
