package report

// Health says in a word how a destination or a consumer is doing.
type Health string

// The states of health, gravest first.
const (
	HealthFull        Health = "full"    // at a limit, so that its producers wait or are refused
	HealthStuck       Health = "stuck"   // it has messages and consumers, and none is acknowledged
	HealthLooping     Health = "looping" // its messages keep coming back
	HealthGrowing     Health = "growing"
	HealthLagging     Health = "lagging" // its consumers are far behind
	HealthFailing     Health = "failing" // it has lately given up on messages
	HealthNoConsumer  Health = "no-consumer"
	HealthPaused      Health = "paused"
	HealthDeadLetters Health = "dead-letters"
	HealthOffline     Health = "offline" // a durable subscription whose client is away
	HealthActive      Health = "active"
	HealthIdle        Health = "idle"
)

// Listing asks for one page of a list. All its fields are optional.
type Listing struct {
	// Within is a destination or a pattern.
	Within string
	// Search is text that a row must hold, whatever its case, or else a pattern that it must match.
	Search string
	// State keeps the rows in that state of health.
	State Health
	// AllTopics adds the topics that have been published to lately, though they have no live subscriber.
	AllTopics bool
	// Sort names the column to order by. Figures put the largest first, and texts are alphabetical.
	// A minus before the name reverses that.
	Sort string
	// After is the Next of the page before, and Offset the number of rows to pass over.
	After  string
	Offset int
	// Limit is the most rows to give. Zero gives all.
	Limit int
}

// Page is part of a list.
type Page[T any] struct {
	Items []T
	// Next, if there are more rows, is the Listing's After that gets them.
	Next string
	// Total counts the matching rows of all pages.
	Total int
}
