package session_test

import (
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/access"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testgateway"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// goodbyes keeps the text of each goodbye.
type goodbyes struct{ text string }

func (g *goodbyes) Congested() bool { return false }
func (g *goodbyes) Close()          {}

func (g *goodbyes) Send(data []byte) {
	var m clientpb.ServerMessage
	if m.UnmarshalVT(data[1:]) == nil {
		g.text += m.GetGoodbye().GetMessage()
	}
}

func TestAClientThatCannotReadALoopingMapIsRefusedByName(t *testing.T) {
	p := testgateway.New(t)
	p.World.Schema = p.World.Schema.WithLoops(map[string]schema.Geometry{"caves": schema.Looping([3]float64{400})})
	for revision, refused := range map[uint32]bool{0: true, wire.Revision: false} {
		conn := &goodbyes{}
		p.Connect(conn, &clientpb.Hello{Revision: revision}, access.Identity{User: "ann"})
		p.Flush()
		if strings.Contains(conn.text, "looping map") != refused {
			t.Errorf("a client of revision %d is told %q", revision, conn.text)
		}
	}
}
