// Package example has each kind of declaration that the listing must see, or must not.
package example

import (
	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/internal/promise/testdata/example/internal/hidden"
)

const Limit = 7

type Alias = hidden.Type

type Open interface{ Do() }

type Closed interface {
	Do()
	seal()
}

type Outer struct {
	embedded
	Inner hidden.Type
	Env   env.Env
}

type embedded struct{ Promoted, private int }

func Make(name string, parts ...[]byte) (made *Alias, err error) { return nil, nil }
