package report

// Sample is a destination's depth, and how many messages have come and gone since the sample before.
// That of the whole broker names no destination.
type Sample struct {
	Destination string
	Messages    int64
	In, Out     uint64
}

// Chart is the past of a destination, or of the whole broker. It lacks the steps in which no node led.
type Chart struct {
	// Step is the seconds that a point covers, and Now the server's time in Unix seconds.
	Step   int     `json:"step"`
	Now    int64   `json:"now"`
	Points []Point `json:"points"`
}

// Point is one step of a Chart: its greatest depth, and its mean rates in messages a second.
type Point struct {
	At       int64   `json:"at"`
	Messages float64 `json:"messages"`
	In       float64 `json:"in"`
	Out      float64 `json:"out"`
}
