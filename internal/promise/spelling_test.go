package promise_test

import (
	"fmt"
	"go/types"
	"iter"
	"slices"
	"strings"
)

// spell writes a type without the names of parameters, which may change, and
// notes the hidden types that it mentions.
func (l *lister) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return l.nameOf(t.Obj()) + bracketed(joined(t.TypeArgs().Types(), l.spell))
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.spell(t.Elem()))
	case *types.Map:
		return "map[" + l.spell(t.Key()) + "]" + l.spell(t.Elem())
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + l.spell(t.Elem())
	case *types.Signature:
		return l.signature(t)
	case *types.Struct:
		return "struct{" + joined(t.Fields(), func(f *types.Var) string { return f.Name() + " " + l.spell(f.Type()) }) + "}"
	case *types.Interface:
		if t.IsMethodSet() {
			return "interface {" + joined(t.Methods(), func(m *types.Func) string { return m.Name() + " " + l.spell(m.Type()) }) + "}"
		}
	}
	return types.Unalias(t).String()
}

func (l *lister) nameOf(o *types.TypeName) string {
	switch {
	case o.Pkg() == nil:
		return o.Name()
	case l.names[o] != "":
		return l.names[o]
	case slices.Contains(seams, shortPath(o.Pkg())):
		l.needsSeam = true
	case l.isHidden(o):
		l.mentioned = append(l.mentioned, o)
	}
	return qualified(o)
}

func (l *lister) signature(s *types.Signature) string {
	params := joined(s.Params().Variables(), func(v *types.Var) string {
		if s.Variadic() && v == s.Params().At(s.Params().Len()-1) {
			return "..." + strings.TrimPrefix(l.spell(v.Type()), "[]")
		}
		return l.spell(v.Type())
	})
	results := joined(s.Results().Variables(), func(v *types.Var) string { return l.spell(v.Type()) })
	if s.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace(fmt.Sprintf("func%s(%s) %s", l.typeParams(s.TypeParams()), params, results))
}

func (l *lister) typeParams(list *types.TypeParamList) string {
	return bracketed(joined(list.TypeParams(), func(p *types.TypeParam) string { return p.Obj().Name() + " " + l.spell(p.Constraint()) }))
}

func joined[T any](items iter.Seq[T], text func(T) string) string {
	var texts []string
	for item := range items {
		texts = append(texts, text(item))
	}
	return strings.Join(texts, ", ")
}

func bracketed(text string) string {
	if text == "" {
		return ""
	}
	return "[" + text + "]"
}
