package host_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/host"
)

func yard(table string) fstest.MapFS {
	return fstest.MapFS{
		"world.yaml": {Data: []byte("name: yard\nmaps:\n  yard: {placed: yard.csv}\n")},
		"yard.csv":   {Data: []byte(table)},
		"yard.proto": {Data: []byte(`syntax = "proto3"; import "ambit/v1/options.proto";
			message Wall {
				option (ambit.v1.entity).position_precision = 0.5;
				double width = 1 [(ambit.v1.field).default_value = "7"];
			}`)},
	}
}

func TestPlacedReadsRowsAsTheWorldDoes(t *testing.T) {
	rows, err := host.Placed(yard("\ufeffThe yard\r\nName;Type;X;Y;Z;Width\r\nwest;Wall;1,4;2;0;2,5\r\n\r\neast;Wall;9;2;0;\r\n"), "yard")
	if err != nil || len(rows) != 2 {
		t.Fatalf("got %v, %v", rows, err)
	}
	west, east := rows[0], rows[1]
	if west.Name != "west" || west.Type != "Wall" || west.At != (client.Point{1.5, 2, 0}) || west.Field("width").Float() != 2.5 {
		t.Errorf("the first row is %+v", west)
	}
	if east.Field("width").Float() != 7 || east.Field("height").Held() {
		t.Errorf("an empty cell gives %v, and a field that the type lacks %v", east.Field("width"), east.Field("height"))
	}
}

func TestPlacedNamesWhatIsWrong(t *testing.T) {
	const header = "name,type,x,y,z,width\n"
	if _, err := host.Placed(yard(header+"west,Wall,1,2,0,wide\n"), "yard"); err == nil || !strings.Contains(err.Error(), "yard.csv:2") {
		t.Errorf("a bad cell gives %v", err)
	}
	if _, err := host.Placed(yard(header), "garden"); err == nil || !strings.Contains(err.Error(), "garden") {
		t.Errorf("an unknown map gives %v", err)
	}
}
