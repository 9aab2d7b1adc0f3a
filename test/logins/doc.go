// Package logins tests ferry against a real LDAP server and against key stores that Java's keytool wrote.
package logins
