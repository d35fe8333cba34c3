package conformance

import (
	"cmp"
	"fmt"
	"strings"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// encodes issues a command about an entity that the client does not hold, and checks it as the protocol has it.
func (n *narrator) encodes(number int, line, want string) {
	n.t.Helper()
	n.command("{" + strings.ReplaceAll(line, "ID", `"00000000000000ff"`) + "}")
	n.sendsExactly(fmt.Sprintf(`{"number":"%d",%s}`, number, strings.ReplaceAll(want, ":ID", `:"255"`)))
}

var odd = fstest.MapFS{
	"world.yaml": {Data: []byte("name: odd\nmaps: {coast: {}}\n")},
	"odd.proto": {Data: []byte(`syntax = "proto3"; package odd; import "ambit/v1/options.proto";
		message Odd {
		  option (ambit.v1.entity) = {};
		  optional int32 count = 1;
		  optional string note = 2;
		  Tree tree = 3;
		  Choice choice = 4;
		  map<sint64, Spot> spots = 5;
		  map<bool, string> sides = 6;
		  repeated ambit.v1.Ref friends = 7;
		  repeated fixed32 loose = 8 [packed = false];
		  Mood mood = 9;
		  Spot home = 10 [(ambit.v1.field).default_value = '{"x": 2}'];
		}
		enum Mood { MOOD_CALM = 0; MOOD_CROSS = -1; }
		message Tree { Tree left = 1; int64 leaf = 2; }
		message Spot { float x = 1; double y = 2; bytes tag = 3; }
		message Choice { oneof pick { int32 number = 1; Spot spot = 2; } optional bool sure = 3; }`)},
}

var commandStories = map[string]story{
	"commands_player": {"Each command of a player, as the protocol has it.", func(n *narrator) {
		for i, c := range [][2]string{
			{`"op":"view","map":"coast","at":[1,-2,0.5]`, `"view":{"map":"coast","at":{"x":1,"y":-2,"z":0.5}}`},
			{`"op":"view","follow":ID`, `"id":ID,"view":{}`},
			{`"op":"pin","id":ID,"level":"midground"`, `"id":ID,"pin":{"level":"LEVEL_MIDGROUND"}`},
			{`"op":"pin","id":ID`, `"id":ID,"pin":{}`},
			{
				`"op":"spawn","type":"Barrel","map":"coast","at":[0,0,3],"name":"først","key":"k","fields":{"stock":-4}`,
				`"key":"k","spawn":{"type":"Barrel","map":"coast","at":{"z":3},"name":"først","fields":[{"field":"stock","json":"-4"}]}`,
			},
			{`"op":"set","id":ID,"at":[0,0,0]`, `"id":ID,"set":{"at":{}}`},
			{
				`"op":"set","id":ID,"offset":[0,1,0],"if":{"sealed":false}`,
				`"id":ID,"set":{"offset":{"y":1},"conditions":[{"field":"sealed","json":"false"}]}`,
			},
			{`"op":"call","id":ID,"method":"Tap","args":{"goods":"rum"}`, `"id":ID,"call":{"method":"Tap","args":"{\"goods\":\"rum\"}"}`},
			{`"op":"destroy","id":ID`, `"id":ID,"destroy":{}`},
			{`"op":"token","token":"next"`, `"renew":{"token":"next"}`},
			{`"op":"ping"`, `"ping":{}`},
		} {
			n.encodes(i+1, c[0], c[1])
		}
		n.control("reply fedcba9876543210; reply; reply rate_limited; reply",
			&clientpb.Reply{Number: 5, Id: 0xfedcba9876543210}, &clientpb.Reply{Number: 8, Result: `{"cost":"7"}`},
			failed(9, clientpb.Code_CODE_RATE_LIMITED), &clientpb.Reply{Number: 11, Time: n.now.UnixMicro() + 5000})
	}},

	"commands_server": {"Each command of a server, as the protocol has it.", func(n *narrator) {
		for i, c := range [][2]string{
			{`"op":"get","map":"coast","name":"gate"`, `"get":{"map":"coast","name":"gate"}`},
			{
				`"op":"list","map":"coast","type":"Barrel","owner":"bob","box":[[0,0,0],[1,2,3]],"after":ID`,
				`"list":{"map":"coast","type":"Barrel","owner":"bob","box":[{},{"x":1,"y":2,"z":3}],"after":ID}`,
			},
			{
				`"op":"transact","key":"k","key_for":"2h","commands":[{"op":"own","id":ID,"owner":"bob"},{"op":"destroy","id":ID}]`,
				`"key":"k","key_for":7200,"transact":{"commands":[{"id":ID,"own":{"owner":"bob"}},{"id":ID,"destroy":{}}]}`,
			},
			{`"op":"team","team":"watch/red","add":["a","b"],"remove":["c"]`, `"team":{"team":"watch/red","add":["a","b"],"remove":["c"]}`},
			{`"op":"instances","map":"wreck","after":"wreck/1"`, `"instances":{"map":"wreck","after":"wreck/1"}`},
			{`"op":"teleport","id":ID,"map":"caves","at":[1,0,0]`, `"id":ID,"teleport":{"map":"caves","at":{"x":1}}`},
			{`"op":"attach","id":ID,"parent":"0000000000000001"`, `"id":ID,"attach":{"parent":"1"}`},
			{`"op":"hide","id":ID`, `"id":ID,"hide":{"hidden":true}`},
			{`"op":"show","id":ID`, `"id":ID,"hide":{}`},
			{`"op":"sleep","id":ID`, `"id":ID,"sleep":{"asleep":true}`},
			{`"op":"wake","id":ID`, `"id":ID,"sleep":{}`},
			{`"op":"share","id":ID,"teams":["watch/red"]`, `"id":ID,"share":{"teams":["watch/red"]}`},
			{`"op":"serve","methods":["Trade","Barrel.Tap"]`, `"serve":{"methods":["Trade","Barrel.Tap"]}`},
			{`"op":"answer","call":ID,"result":{"cost":"7"}`, `"answer":{"call":ID,"result":"{\"cost\":\"7\"}"}`},
			{
				`"op":"answer","call":ID,"error":"conflict","message":"sold"`,
				`"answer":{"call":ID,"result":"{}","failure":{"code":"CODE_CONFLICT","message":"sold"}}`,
			},
			{`"op":"presence"`, `"presence":{}`},
			{`"op":"kick","user":"bob","reason":"rude"`, `"kick":{"user":"bob","reason":"rude"}`},
			{`"op":"drop","map":"wreck/7","if_empty":true`, `"drop":{"map":"wreck/7","if_empty":true}`},
		} {
			n.encodes(i+1, c[0], c[1])
		}
		whale := n.known(9, "Whale")
		record := []*clientpb.Entity{{Id: 9, Type: uint32(whale.Type.Index), Name: "gate", Map: "coast", X: -150, Values: []*clientpb.Value{{Number: 40}}}}
		refusal := failed(3, clientpb.Code_CODE_CONFLICT)
		refusal.Failure.Index = new(uint32(0))
		n.control("reply 9; reply; reply conflict; reply; reply",
			&clientpb.Reply{Number: 1, Entities: record}, &clientpb.Reply{Number: 2, Entities: record, Next: 9}, refusal,
			&clientpb.Reply{Number: 4, Members: []string{"a", "b"}},
			&clientpb.Reply{Number: 5, Instances: []*clientpb.Instance{{Name: "wreck/2", Players: 3}}, NextInstance: "wreck/2"})
	}},

	"commands_values": {"A write of each form, and each kind of edit.", func(n *narrator) {
		number := 0
		for _, c := range [][3]string{
			{"stock", "-2147483648"}, {"mark", `"⚓ \"x\"\n"`}, {"mark", `""`}, {"contents", `"AP8="`}, {"litres", "-1e+300"}, {"tilt", "0.1"},
			{"serial", `"18446744073709551615"`}, {"sealed", "true"}, {"notches", "[-1,0,7]"}, {"crew", `"CREW_BLUE"`},
			{"yaw", "-1", "358.59375"}, {"stamina", "null", "50"}, {"following", `{"name":"gate"}`}, {"kit.rations", `{"rum":2}`},
			{"flag", `{"emblem":2}`, `{"emblem":2,"border":{"width":0,"dashed":false}}`},
		} {
			number++
			n.encodes(number, fmt.Sprintf(`"op":"set","id":ID,"fields":{%q:%s}`, c[0], c[1]),
				fmt.Sprintf(`"id":ID,"set":{"fields":[{"field":%q,"json":%s}]}`, c[0], jsonOf(cmp.Or(c[2], c[1]))))
		}
		for _, c := range [][3]string{
			{"stock", `"add":-3`, `"adjust":{"add":"-3"}`},
			{"kit.rations", `"add":1,"min":0,"max":9,"entry":"rum"`, `"adjust":{"add":"1","min":"0","max":"9","entry":"rum"}`},
			{"notches", `"append":[1,2]`, `"append":"[1,2]"`},
			{"kit.tools", `"remove":["saw"]`, `"remove":"[\"saw\"]"`},
			{"kit.rations", `"put":{"rum":1}`, `"put":"{\"rum\":1}"`},
			{"kit.rations", `"delete":["rum"]`, `"delete":"[\"rum\"]"`},
			{"contents", `"offset":2,"bytes":"AP8="`, `"splice":{"offset":2,"data":"AP8="}`},
		} {
			number++
			n.encodes(number, fmt.Sprintf(`"op":"set","id":ID,"edit":[{"field":%q,%s}]`, c[0], c[1]),
				fmt.Sprintf(`"id":ID,"set":{"edits":[{"field":%q,%s}]}`, c[0], c[2]))
		}
	}},

	"values_odd": {"Optional fields, oneofs, structs inside themselves, keys of other kinds, and an enum's unknown number.", func(n *narrator) {
		n.use(odd)
		n.reconnect("disconnected lost")
		n.welcome("resumed")
		n.frame("add 1", n.fresh(1, "Odd"))
		n.holds(1, "home", "map[tag: x:2 y:0]")
		for _, c := range [][3]string{
			{"count", "0", "0"}, {"count", "null", "<nil>"}, {"note", `""`, ""}, {"note", "null", "<nil>"},
			{"tree", `{"left":{"leaf":"-5"}}`, "map[leaf:0 left:map[leaf:-5 left:<nil>]]"},
			{"choice", `{"number":0}`, "map[number:0]"},
			{"choice", `{"spot":{"x":0.1},"sure":false}`, "map[spot:map[tag: x:0.1 y:0] sure:false]"},
			{"spots", `{"-9007199254740993":{"tag":"AP8="}}`, "map[-9007199254740993:map[tag:AP8= x:0 y:0]]"},
			{"sides", `{"false":"port","true":""}`, "map[false:port true:]"},
			{"friends", `[{"id":"00000000000000ff"},{}]`, "[map[id:00000000000000ff] map[]]"},
			{"loose", "[4294967295,0]", "[4.294967295e+09 0]"},
			{"mood", "-1", "MOOD_CROSS"}, {"mood", "7", "7"},
			{"home", "{}", "map[tag: x:0 y:0]"},
		} {
			n.frame(strings.TrimSpace("change 1 "+c[0]+" "+c[2]), n.known(1, "Odd").with(c[0], c[1]))
		}
	}},
}
