package client

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
)

// A Serializer turns keys or values into bytes. It may be called concurrently.
type Serializer[T any] interface {
	// Serialize appends v to dst, or returns nil for null.
	Serialize(dst []byte, v T) ([]byte, error)
}

// A Deserializer turns bytes into keys or values.
type Deserializer[T any] interface {
	// Deserialize gets nil for null. It copies whatever it keeps of data.
	Deserialize(data []byte) (T, error)
}

// Bytes serializes byte slices as they are, with nil as null.
type Bytes struct{}

// Serialize implements Serializer.
func (Bytes) Serialize(dst, v []byte) ([]byte, error) {
	if v == nil {
		return nil, nil
	}
	return append(dst, v...), nil
}

// Deserialize implements Deserializer.
func (Bytes) Deserialize(data []byte) ([]byte, error) { return bytes.Clone(data), nil }

// String serializes strings as their bytes, and reads null as "".
type String struct{}

// Serialize implements Serializer.
func (String) Serialize(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil }

// Deserialize implements Deserializer.
func (String) Deserialize(data []byte) (string, error) { return string(data), nil }

// Int64 serializes as Java's LongSerializer does, in eight big-endian bytes.
type Int64 struct{}

// Serialize implements Serializer.
func (Int64) Serialize(dst []byte, v int64) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, uint64(v)), nil
}

// Deserialize implements Deserializer.
func (Int64) Deserialize(data []byte) (int64, error) {
	if len(data) != 8 {
		return 0, fmt.Errorf("an int64 takes 8 bytes, not %d", len(data))
	}
	return int64(binary.BigEndian.Uint64(data)), nil
}

// JSON serializes with encoding/json, and reads null as T's zero value.
type JSON[T any] struct{}

// Serialize implements Serializer.
func (JSON[T]) Serialize(dst []byte, v T) ([]byte, error) {
	encoded, err := json.Marshal(v)
	return append(dst, encoded...), err
}

// Deserialize implements Deserializer.
func (JSON[T]) Deserialize(data []byte) (v T, err error) {
	if data != nil {
		err = json.Unmarshal(data, &v)
	}
	return v, err
}
