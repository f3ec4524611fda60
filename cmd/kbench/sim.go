package main

import "github.com/spf13/cobra"

func simCommands() []*cobra.Command { return nil }
