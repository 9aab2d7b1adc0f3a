package config

import (
	"strings"
)

// closest returns the candidate that word was most likely meant to be, or nothing.
func closest(word string, candidates []string) string {
	word = fold(word)
	best, bestDistance := "", len(word)/4+2
	for _, candidate := range candidates {
		if d := distance(word, fold(candidate)); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	if best != "" || len(word) < 4 {
		return best
	}
	for _, candidate := range candidates {
		if strings.Contains(fold(candidate), word) {
			return candidate
		}
	}
	return ""
}

// fold makes maxMessageSize, max-message-size and max_message_size alike.
func fold(word string) string {
	const longest = 64
	return strings.NewReplacer("_", "", "-", "", ".", "", " ", "").Replace(strings.ToLower(word[:min(len(word), longest)]))
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			change := 1
			if a[i-1] == b[j-1] {
				change = 0
			}
			d[i][j] = min(d[i-1][j]+1, d[i][j-1]+1, d[i-1][j-1]+change)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}

// suggest words the closest candidate as a question, or lists a few candidates.
func suggest(word string, candidates []string) string {
	if best := closest(word, candidates); best != "" {
		return "; did you mean " + best + "?"
	}
	if len(candidates) == 0 || len(candidates) > 24 {
		return ""
	}
	return "; the choices are " + strings.Join(candidates, ", ")
}
