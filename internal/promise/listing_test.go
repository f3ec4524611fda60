package promise_test

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// seams are the packages by which the drivers build a core. No other module can
// make their values, so what needs one is not promised.
var seams = []string{"internal/env", "internal/config", "internal/observe", "internal/rules"}

// cores can be built only from those, and so are not promised either.
var cores = []string{"cluster.Node", "cluster.Open", "cluster.Options", "net/client.ConsumerCore", "net/client.ProducerCore"}

// A lister writes an API as lines, each of which a compatible change keeps.
type lister struct {
	lines []string
	// names has every type that a caller can reach, by the name that is promised.
	names   map[*types.TypeName]string
	pending []*types.TypeName

	// The line being written has mentioned these.
	mentioned []*types.TypeName
	needsSeam bool
}

func listAPI(loaded []*packages.Package) []string {
	l := &lister{names: map[*types.TypeName]string{}}
	var values []types.Object
	for _, p := range loaded {
		for _, name := range p.Types.Scope().Names() {
			o := p.Types.Scope().Lookup(name)
			if !o.Exported() || slices.Contains(cores, qualified(o)) {
				continue
			}
			named, isNamed := types.Unalias(o.Type()).(*types.Named)
			if _, isType := o.(*types.TypeName); isType && isNamed && (named.Obj() == o || l.isHidden(named.Obj())) {
				l.names[named.Obj()], l.pending = qualified(o), append(l.pending, named.Obj())
			} else {
				values = append(values, o)
			}
		}
	}
	for _, o := range values {
		l.value(o)
	}
	for i := 0; i < len(l.pending); i++ {
		l.members(l.names[l.pending[i]], l.pending[i].Type().(*types.Named))
	}
	return l.lines
}

func shortPath(p *types.Package) string { return strings.TrimPrefix(p.Path(), modulePath+"/") }

func qualified(o types.Object) string { return shortPath(o.Pkg()) + "." + o.Name() }

// isHidden reports whether a type is ours and has no public name so far.
func (l *lister) isHidden(o *types.TypeName) bool {
	return l.names[o] == "" && o.Pkg() != nil && strings.HasPrefix(o.Pkg().Path(), modulePath) && (isInternal(o.Pkg().Path()) || !o.Exported())
}

// add ends a line, whose arguments have been through spell.
func (l *lister) add(format string, args ...any) {
	if !l.needsSeam {
		l.lines = append(l.lines, fmt.Sprintf(format, args...))
		for _, o := range l.mentioned {
			if l.names[o] == "" {
				l.names[o], l.pending = qualified(o), append(l.pending, o)
			}
		}
	}
	l.mentioned, l.needsSeam = nil, false
}

func (l *lister) value(o types.Object) {
	name, spelt := qualified(o), l.spell(o.Type())
	switch o := o.(type) {
	case *types.Const:
		if o.Name() == "Version" { // of a format, which is meant to rise
			l.add("%s const %s", name, spelt)
		} else {
			l.add("%s const %s = %s", name, spelt, o.Val().ExactString())
		}
	case *types.Var:
		l.add("%s var %s", name, spelt)
	case *types.TypeName:
		l.add("%s = %s", name, spelt)
	default:
		l.add("%s %s", name, spelt)
	}
}

func (l *lister) members(name string, named *types.Named) {
	name += l.typeParams(named.TypeParams())
	switch under := named.Underlying().(type) {
	case *types.Struct:
		if l.add("%s struct", name); types.Comparable(named) && slices.ContainsFunc(slices.Collect(under.Fields()), (*types.Var).Exported) {
			l.add("%s is comparable", name)
		}
		l.fields(name, under)
	case *types.Interface:
		// One more method would break the callers that implement it, if they can.
		if !slices.ContainsFunc(slices.Collect(under.Methods()), func(m *types.Func) bool { return !m.Exported() }) {
			l.add("%s %s", name, l.spell(under))
			return
		}
		l.add("%s interface with unexported methods", name)
	default:
		l.add("%s %s", name, l.spell(under))
	}
	onValue := types.NewMethodSet(named)
	for m := range onValue.Methods() {
		if m.Obj().Exported() {
			l.add("%s.%s %s", name, m.Obj().Name(), l.spell(m.Type()))
		}
	}
	for m := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if m.Obj().Exported() && onValue.Lookup(nil, m.Obj().Name()) == nil {
			l.add("%s.%s (pointer) %s", name, m.Obj().Name(), l.spell(m.Type()))
		}
	}
}

func (l *lister) fields(name string, s *types.Struct) {
	for i := range s.NumFields() {
		f, tag := s.Field(i), ""
		if s.Tag(i) != "" {
			tag = " `" + s.Tag(i) + "`"
		}
		if f.Exported() {
			l.add("%s.%s %s%s", name, f.Name(), l.spell(f.Type()), tag)
			continue
		}
		embedded := f.Type()
		if pointer, ok := embedded.(*types.Pointer); ok {
			embedded = pointer.Elem()
		}
		if inner, ok := embedded.Underlying().(*types.Struct); ok && f.Embedded() {
			l.fields(name, inner)
		}
	}
}
