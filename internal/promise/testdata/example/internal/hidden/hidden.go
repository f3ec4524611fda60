package hidden

type Type struct {
	Field int `json:"field"`
}

func (*Type) Method(visit func(named int)) Result { return Result{} }

type Result struct{ Values map[string]int }

type Unreachable struct{ Field int }
