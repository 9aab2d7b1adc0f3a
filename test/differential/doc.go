// Package differential runs the same scenarios on a real ActiveMQ and on three ferry nodes that were
// started from the import of its activemq.xml. Each site in testdata is an XML file with a Java class of
// the same name, whose public methods are the scenarios. Its tests have the build tag "external".
package differential
