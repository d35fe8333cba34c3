package host

import (
	"errors"
	"io/fs"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world"
)

// Row is one row of a map's file of placed entities. Its position and fields are rounded as the entity's are, so they
// equal what a client is sent.
type Row struct {
	Name, Type string
	At         client.Point
	placed     world.Placed
}

// Field returns the value of one of the type's fields, which is the default if the cell is empty.
// A field that the type lacks is not held.
func (r Row) Field(name string) client.Value {
	field, err := r.placed.Type.Field(name)
	if err != nil {
		return client.Value{}
	}
	return client.WrapValue(field, r.placed.Values[field.Index])
}

// Placed reads a world, and returns the rows that it places on a map, in the file's order.
//
// A model's step cannot query the world, so a game uses Placed to give the step what never moves, such as walls.
// The rows are the file's: in a stored world, an entity that was placed earlier does not follow an edit of its row.
func Placed(files fs.FS, mapName string) ([]Row, error) {
	if files == nil {
		return nil, errors.New("there is no world to read; pass its files, as from os.DirFS(folder)")
	}
	w, err := world.Load(files)
	if err != nil {
		return nil, err
	}
	m, err := w.Map(mapName)
	if err != nil {
		return nil, err
	}
	rows := make([]Row, len(m.Placed))
	for i, placed := range m.Placed {
		rows[i] = Row{Name: placed.Name, Type: placed.Type.Name, At: placed.Type.Metres(placed.At), placed: placed}
	}
	return rows, nil
}
