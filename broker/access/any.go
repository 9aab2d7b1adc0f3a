package access

// MayAny reports whether the user has the right to some destination, so that it is worth offering what takes that right.
func (u *User) MayAny(right Right) bool {
	if u == nil {
		return true
	}
	granted := u.rights.Load()
	return granted != nil && len(granted[right]) > 0
}
