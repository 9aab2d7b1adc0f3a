package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// AddFlags adds --config and a flag for each setting whose key is or starts with one of keys,
// or for every setting if there are no keys. Load checks their values, and reads only their variables.
func (s *Sources) AddFlags(flags *pflag.FlagSet, keys ...string) {
	s.keys, s.flags = keys, map[string][]string{}
	flags.SortFlags = false
	flags.StringVarP(&s.File, "config", "c", "", "read settings from this TOML `FILE`")
	for _, setting := range defaults().settings() {
		if s.wants(setting) {
			s.addFlag(flags, setting)
		}
	}
}

func (s *Sources) wants(setting setting) bool {
	return len(s.keys) == 0 || slices.ContainsFunc(s.keys, func(key string) bool { return strings.HasPrefix(setting.key+".", key+".") })
}

func (s *Sources) addFlag(flags *pflag.FlagSet, setting setting) {
	flag := flags.VarPF(&flagValue{s, setting}, setting.flag(), "", setting.help)
	if setting.placeholder == "" {
		flag.NoOptDefVal = "true"
	}
}

// FlagHelp lists the flag of every setting under its section's title, wrapped to width.
func FlagHelp(width int) string {
	var help strings.Builder
	for i, section := range defaults().sections() {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		sources := &Sources{}
		if flags.SortFlags = false; i == 0 {
			sources.AddFlags(flags, "config")
		}
		for _, setting := range section.settings {
			sources.addFlag(flags, setting)
		}
		fmt.Fprintf(&help, "\n%s:\n%s", section.title, flags.FlagUsagesWrapped(width))
	}
	return help.String()
}

// flagValue only records what it is given.
type flagValue struct {
	sources *Sources
	setting setting
}

func (v *flagValue) Set(text string) error {
	v.sources.flags[v.setting.key] = append(v.sources.flags[v.setting.key], text)
	return nil
}

func (v *flagValue) Type() string {
	if v.setting.placeholder == "" {
		return "bool"
	}
	return v.setting.placeholder
}

// String returns the default for --help, which leaves out an empty one.
func (v *flagValue) String() string {
	if v.setting.show == nil || strings.Contains(v.setting.help, "(default") {
		return ""
	}
	return strings.Trim(v.setting.show(), `"[]`)
}

// SuggestFlag adds, to the error about an unknown flag, the one that was probably meant.
func SuggestFlag(err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	flags := []string{"config"}
	for _, setting := range defaults().settings() {
		flags = append(flags, setting.flag())
	}
	if meant := closest(unknown.GetSpecifiedName(), flags); meant != "" && unknown.GetSpecifiedShortnames() == "" {
		return fmt.Errorf("%w; did you mean --%s?", err, meant)
	}
	return err
}
