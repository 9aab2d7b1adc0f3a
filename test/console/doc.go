// Package console drives the web console in headless Chromium, against clusters of real processes.
package console
