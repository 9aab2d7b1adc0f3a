package caller

import "strings"

// MigrationPrefix starts the connection id of "ferry migrate". What that consumes is on its way to another
// broker, so no bridge should bring it more.
const MigrationPrefix = "ID:ferry-migrate-"

// IsMigration reports whether a connection id is a migration's.
func IsMigration(connectionID string) bool { return strings.HasPrefix(connectionID, MigrationPrefix) }
