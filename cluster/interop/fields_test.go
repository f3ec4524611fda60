package interop

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/wiretest"
)

// fields are the values of a response by path, such as
// "response.Topics[orders].Partitions[0].ErrorCode". A closed connection has none.
type fields map[string]string

var (
	// prose is for people, and each broker has its own.
	prose = []string{"ErrorMessage", "Documentation", "UnknownTags"}
	// readings differ from run to run. Only whether they are set is compared.
	readings = []string{"ProducerID", "SessionID", "LogAppendTime", "TotalBytes", "UsableBytes", "StartTimestamp", "LastTimestamp"}
	// identifiers name the items of a list, whose order has no meaning.
	identifiers = []string{"Topic", "Partition", "Group", "Key", "Name", "ResourceName", "ApiKey", "MemberID", "NodeID", "User"}
)

func (c *conversation) flatten(resp kmsg.Response) fields {
	f := fields{}
	c.addFields(f, "response", "", reflect.ValueOf(resp))
	return f
}

func (c *conversation) addFields(f fields, path, name string, v reflect.Value) {
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		c.addFields(f, path, name, v.Elem())
	case v.Kind() == reflect.Struct:
		f[path] = "present"
		for field, value := range v.Fields() {
			if !slices.Contains(prose, field.Name) {
				c.addFields(f, path+"."+field.Name, field.Name, value)
			}
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		if name == "AbortedTransactions" { // the one list for which null is not empty
			f[path] = fmt.Sprint("null=", v.IsNil())
		}
		for _, item := range v.Seq2() {
			itemPath := path + "[" + c.identify(item) + "]"
			for f[itemPath] != "" {
				itemPath += "'"
			}
			c.addFields(f, itemPath, "", item)
		}
	default:
		f[path] = c.show(name, v)
	}
}

func (c *conversation) identify(item reflect.Value) string {
	for _, name := range identifiers {
		if field := reflect.Indirect(item.FieldByName(name)); field.IsValid() {
			return cmp.Or(c.aliases[fmt.Sprint(field)], fmt.Sprint(field))
		}
	}
	return ""
}

func (c *conversation) show(name string, v reflect.Value) string {
	if slices.Contains(readings, name) && v.Int() > 0 || name == "ProducerID" && v.Int() == 0 {
		return "set"
	}
	switch value := v.Interface().(type) {
	case *string:
		return "null"
	case string:
		return cmp.Or(c.aliases[value], fmt.Sprintf("%q", value))
	case [16]byte:
		if v.IsZero() {
			return "zero"
		}
		return "set"
	case []byte:
		if value == nil {
			return "null"
		}
		if batch := new(kmsg.RecordBatch); name == "RecordBatches" && batch.ReadFrom(value) == nil && batch.Attributes&wiretest.Transactional != 0 {
			return fmt.Sprintf("%d bytes", len(value)) // with a producer id, and the times of markers
		}
		return fmt.Sprintf("%d bytes (%.4x)", len(value), sha256.Sum256(value))
	case int16:
		if name == "ErrorCode" && value != 0 {
			return kerr.TypedErrorForCode(value).Message
		}
	case int32:
		if name == "Port" {
			return cmp.Or(c.aliases[fmt.Sprint("port ", value)], fmt.Sprint(value))
		}
	}
	return fmt.Sprint(v)
}
