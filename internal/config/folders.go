package config

import (
	"errors"
	"fmt"
)

var dataFolders = check{"one folder", func(v value) error {
	switch len(v.list) {
	case 0:
		return errors.New("it names no folder")
	case 1:
		return nil
	}
	return fmt.Errorf("it names %d folders, but a node stores its data in one; join several disks into one volume", len(v.list))
}}
