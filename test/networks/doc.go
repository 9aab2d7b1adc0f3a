// Package networks tests bridges and the cutover between real processes: ferry, and ActiveMQ 5.17 and 6.x.
package networks
