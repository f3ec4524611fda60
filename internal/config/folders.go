package config

import (
	"errors"
	"fmt"
	"path/filepath"
)

var dataFolders = check{"one or more folders", func(v value) error {
	if len(v.list) == 0 {
		return errors.New("it names no folder")
	}
	return CheckFolders(v.list)
}}

// CheckFolders refuses paths that repeat, or of which one lies in another.
func CheckFolders(paths []string) error {
	for i, a := range paths {
		for j, b := range paths {
			switch rel, err := filepath.Rel(a, b); {
			case i == j || err != nil:
			case rel == ".":
				return fmt.Errorf("the folder %s is named twice", a)
			case filepath.IsLocal(rel):
				return fmt.Errorf("the folder %s lies inside the folder %s", b, a)
			}
		}
	}
	return nil
}
