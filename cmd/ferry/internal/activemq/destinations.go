package activemq

import (
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

var everything = []string{"queue://>", "topic://>"}

const temporaryQueues = "temp-queue://>"

// forEver stands for a wait that ActiveMQ never ends.
const forEver = `"365d"`

func (im *importer) limits(broker *element) {
	store := broker.first("systemUsage", "systemUsage", "storeUsage", "storeUsage")
	store.take("name")
	if size := im.size(store, "limit"); size != "" {
		im.out.table("limits").set("max_store_size", size)
	}
	im.toDo = append(im.toDo, "size max_memory and the other [limits] for this machine")
}

// size takes an attribute that is a size, and returns it as TOML or nothing.
func (im *importer) size(e *element, name string) string {
	text := im.value(e, name)
	if text == "" {
		return ""
	}
	size, err := config.ParseSize(text)
	if err != nil {
		im.skipAttribute(e, name, err.Error())
		return ""
	}
	return config.Quote(config.FormatSize(size))
}

func (im *importer) setPolicy(patterns []string, key, value string) {
	for _, pattern := range patterns {
		im.out.table("policies", pattern).set(key, value)
	}
}

// patternsOf returns the destinations that an entry is about. It lists and drops what ferry cannot match.
func (im *importer) patternsOf(entry *element) (patterns []string) {
	if isTrue(entry.peek("tempQueue")) || isTrue(entry.peek("tempTopic")) {
		im.skipElement(entry, "temporary destinations have no such settings of their own")
		return nil
	}
	if destination := entry.first("destination"); destination != nil {
		return im.destinationsIn(destination)
	}
	if entry.peek("destination") != "" {
		im.skipElement(entry, "its destination is a bean; name it with queue or topic instead")
		return nil
	}
	if entry.peek("queue") == "" && entry.peek("topic") == "" {
		return everything
	}
	return append(im.names(entry, "queue", "queue"), im.names(entry, "topic", "topic")...)
}

// names takes an attribute that lists destinations, which are of the given kind unless they say otherwise.
func (im *importer) names(e *element, attribute, kind string) (patterns []string) {
	for _, name := range splitNames(im.value(e, attribute)) {
		if !strings.Contains(name, "://") {
			name = kind + "://" + name
		}
		if err := config.CheckPattern(name); err != nil {
			im.skip(e, describe(e, ""), err.Error())
		} else {
			patterns = append(patterns, name)
		}
	}
	return patterns
}

// destinationsIn takes the <queue> and <topic> elements within e.
func (im *importer) destinationsIn(e *element) (names []string) {
	for _, kind := range []string{"queue", "topic"} {
		for _, d := range e.all(kind) {
			attribute := "physicalName"
			if d.take("name"); d.peek(attribute) == "" {
				attribute = "name"
			}
			names = append(names, im.names(d, attribute, kind)...)
		}
	}
	return names
}
