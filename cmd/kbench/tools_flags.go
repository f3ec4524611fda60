package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
)

// An action is a flag such as --list, which picks what a tool does. A flag that
// some action of the tool needs or takes is refused with the others.
type action struct {
	name, usage string
	// needs has the required flags; "a|b" asks for exactly one of the two.
	needs, takes []string
}

func (a action) allows(flag string) bool {
	return slices.Contains(a.takes, flag) || slices.Contains(strings.Split(strings.Join(a.needs, "|"), "|"), flag)
}

// addActions gives cmd the flags of its actions, and runs it with the chosen one.
func addActions(cmd *cobra.Command, run func(cmd *cobra.Command, action string) error, actions ...action) {
	names := make([]string, len(actions))
	for i, a := range actions {
		names[i] = a.name
		cmd.Flags().Bool(a.name, false, a.usage)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		name, err := exactlyOne(cmd, names...)
		if err != nil {
			return err
		}
		chosen := actions[slices.Index(names, name)]
		cmd.Flags().Visit(func(f *pflag.Flag) {
			if !chosen.allows(f.Name) && slices.ContainsFunc(actions, func(a action) bool { return a.allows(f.Name) }) {
				err = cli.Usagef("--%s does not go with --%s", f.Name, name)
			}
		})
		for _, need := range chosen.needs {
			if err == nil {
				_, err = exactlyOne(cmd, strings.Split(need, "|")...)
			}
		}
		if err != nil {
			return err
		}
		return run(cmd, name)
	}
}

// exactlyOne returns the one of some flags that was given. An empty value, as
// from an unset shell variable, is refused: as a pattern it would match all.
func exactlyOne(cmd *cobra.Command, names ...string) (string, error) {
	given := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		f := cmd.Flag(name)
		return !f.Changed || f.Value.Type() == "bool" && f.Value.String() == "false"
	})
	switch {
	case len(given) == 1 && cmd.Flag(given[0]).Value.String() == "":
		return "", cli.Usagef("--%s is empty", given[0])
	case len(given) == 1:
		return given[0], nil
	case len(names) == 1:
		return "", cli.Usagef("--%s is required", names[0])
	}
	return "", cli.Usagef("give exactly one of --%s", strings.Join(names, ", --"))
}

// aliasFlags accepts the older spellings of flags.
func aliasFlags(cmd *cobra.Command, current map[string]string) {
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(current[name], name))
	})
}

// ignoreFlag accepts a flag of Kafka's script that has nothing to set here, and
// says so when it is used.
func ignoreFlag(cmd *cobra.Command, name string) {
	cmd.Flags().Func(name, "", func(string) error {
		fmt.Fprintf(cmd.ErrOrStderr(), "Warning: --%s has no effect here\n", name)
		return nil
	})
	cmd.Flag(name).Hidden = true
}

// allowBare lets string flags stand with or without a value, as in "--state"
// and "--state stable". pflag takes the second for a bare flag and an argument,
// so each such flag notes how many arguments came before it and claims the next.
func allowBare(cmd *cobra.Command, bareValue string, names ...string) {
	claims := map[int]pflag.Value{}
	for _, name := range names {
		f := cmd.Flag(name)
		inner := f.Value
		f.NoOptDefVal = bareValue
		f.Value = watchedValue{inner, func() { claims[cmd.Flags().NArg()] = inner }}
	}
	cmd.Args = func(_ *cobra.Command, args []string) error {
		for i, arg := range args {
			if claims[i] == nil {
				return fmt.Errorf("unexpected argument %q", arg)
			}
			if err := claims[i].Set(arg); err != nil {
				return err
			}
		}
		return nil
	}
}

type watchedValue struct {
	pflag.Value
	onSet func()
}

func (v watchedValue) Set(text string) error {
	v.onSet()
	return v.Value.Set(text)
}
