package broker

import "github.com/ferrymq/ferry/broker/report"

// ListDestinations returns a page of the queues, the durable subscriptions, and the topics that have live subscribers or
// scheduled messages. The totals are those of all that the user may see within the listing's scope.
func (a *Admin) ListDestinations(ask report.Listing) (page report.Page[report.Destination], totals report.Counts, err error) {
	page, totals, err = a.operator.ListDestinations(ask)
	return page, totals, public(err)
}

// ListSubscriptions returns a page of the durable subscriptions.
func (a *Admin) ListSubscriptions(ask report.Listing) (report.Page[report.Subscription], error) {
	return answer(a.operator.ListSubscriptions(ask))
}

// ListConsumers returns a page of the consumers.
func (a *Admin) ListConsumers(ask report.Listing) (report.Page[report.Consumer], error) {
	return answer(a.operator.ListConsumers(ask))
}

// ListConnections returns a page of the user's own connections or, for one who may watch the cluster, of all.
func (a *Admin) ListConnections(ask report.Listing) (report.Page[report.Connection], error) {
	return answer(a.operator.ListConnections(ask))
}

// ListBranches is ListConnections for prepared XA branches.
func (a *Admin) ListBranches(ask report.Listing) (report.Page[report.Branch], error) {
	return answer(a.operator.ListBranches(ask))
}

// Destinations is all pages of ListDestinations within a pattern, which may be empty.
func (a *Admin) Destinations(pattern string) ([]report.Destination, error) {
	page, _, err := a.ListDestinations(report.Listing{Within: pattern})
	return page.Items, err
}

// Consumers is all pages of ListConsumers within a pattern, which may be empty.
func (a *Admin) Consumers(pattern string) ([]report.Consumer, error) {
	page, err := a.ListConsumers(report.Listing{Within: pattern})
	return page.Items, err
}

// Subscriptions is all pages of ListSubscriptions.
func (a *Admin) Subscriptions() []report.Subscription { return everything(a.ListSubscriptions) }

// Connections is all pages of ListConnections.
func (a *Admin) Connections() []report.Connection { return everything(a.ListConnections) }

// Branches is all pages of ListBranches.
func (a *Admin) Branches() []report.Branch { return everything(a.ListBranches) }

func everything[T any](list func(report.Listing) (report.Page[T], error)) []T {
	page, _ := list(report.Listing{}) // It asks for nothing that could be refused.
	return page.Items
}

// Problems returns what is wrong with the destinations, consumers and XA branches that the user may see.
func (a *Admin) Problems() []report.Problem { return a.operator.Problems() }

// Survey moves rates and states of health on, which stand still without it. Call it each second. It returns a sample
// of the whole broker, and one of each destination that has changed since the last call.
func (b *Broker) Survey() []report.Sample { return b.parts.Survey() }
