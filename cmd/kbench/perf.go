package main

import "github.com/spf13/cobra"

func perfCommands() []*cobra.Command { return nil }
