package sdks

import (
	"strings"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestAPlayerAndAServerPlay(t *testing.T) {
	eachSDK(t, func(t *testing.T, s sdk) {
		url := testcluster.Start(t, testcluster.Config{}).URLs()[0]
		ann, ops := s.login(t, url, "ann", client.Player), s.login(t, url, "ops", client.Server)
		me := ann.enter()
		ops.do(`{"op":"view","map":"coast","at":[0,0,0]}`)

		const fields = `{"mark":"⚓","serial":"18446744073709551615","tilt":0.1,"stamps":[{"emblem":2,"border":{"width":1,"dashed":true}}]}`
		barrel := ops.do(`{"op":"spawn","type":"Barrel","map":"coast","at":[2,0,0],"name":"cask","fields":%s}`, fields)["id"]
		ann.sees(barrel, `{"name":"cask","at":[2,0,0],"fields":`+fields+`}`)
		ops.do(`{"op":"set","id":%q,"at":[3,0,0],"if":{"stock":0},"edit":[{"field":"stock","add":5},{"field":"notches","append":[-1]}]}`, barrel)
		ops.expect(ops.send(`{"op":"set","id":%q,"if":{"stock":0},"fields":{"stock":9}}`, barrel)(), `{"ok":false,"error":"conflict"}`)
		ann.sees(barrel, `{"at":[3,0,0],"fields":{"stock":5,"notches":[-1]}}`)
		ann.do(`{"op":"pin","id":%q,"level":"foreground"}`, barrel)
		ann.expect(ann.send(`{"op":"destroy","id":%q}`, barrel)(), `{"ok":false}`)

		// The walk crosses a border between groups.
		ann.do(`{"op":"set","id":%q,"at":[-4,1,0],"fields":{"motto":"onward","yaw":90}}`, me)
		ops.sees(me, `{"at":[-4,1,0],"fields":{"motto":"onward","yaw":90}}`)
		ann.expectCount(`{"event":"move","id":"`+me+`"}`, 0)
		ops.do(`{"op":"teleport","id":%q,"at":[0,5,0]}`, me)
		ann.await(`{"event":"move","id":%q,"at":[0,5,0],"teleport":true}`, me)

		ops.do(`{"op":"serve","methods":["Trade"]}`)
		deal := ann.send(`{"op":"call","id":%q,"method":"Trade","args":{"goods":"rum"}}`, me)
		call := ops.await(`{"event":"call","method":"Trade","from":"ann","args":{"goods":"rum","amount":0}}`)
		ops.do(`{"op":"answer","call":%q,"result":{"cost":"7"}}`, call["call"])
		ann.expect(deal(), `{"ok":true,"result":{"cost":"7"}}`)
		ops.do(`{"op":"call","id":%q,"method":"Whisper","args":{"text":"psst"}}`, me)
		ann.await(`{"event":"call","id":%q,"method":"Whisper","args":{"text":"psst"}}`, me)

		ops.expect(ops.do(`{"op":"get","map":"coast","name":"cask"}`), `{"entity":{"id":%q,"fields":{"stock":5}}}`, barrel)
		ops.expect(ops.do(`{"op":"list","map":"coast","type":"Sailor"}`)["entities"].([]any)[0], `{"id":%q,"owner":"ann"}`, me)
		ann.do(`{"op":"token","token":%q}`, testcluster.Token(t, "ann", client.Player))
		if clock, _ := ann.do(`{"op":"ping"}`)["time"].(float64); clock == 0 {
			t.Error("a ping has no time")
		}
		ann.write("{not JSON")
		ann.await(`{"event":"reply","ok":false,"error":"invalid"}`)

		// The end of input waits for this reply.
		destroyed := ops.send(`{"op":"destroy","id":%q}`, barrel)
		ops.finish()
		ops.expect(destroyed(), `{"ok":true}`)
		ann.await(`{"event":"remove","id":%q,"reason":"destroyed"}`, barrel)
		ann.finish()
	})
}

func TestARefusalAndAKickEndTheProgramWithAnError(t *testing.T) {
	eachSDK(t, func(t *testing.T, s sdk) {
		cluster := testcluster.Start(t, testcluster.Config{})
		stranger := s.launch(t, cluster.URLs()[0], "--token", "not a token")
		if code := stranger.Wait(); code != 1 || !strings.Contains(stranger.Stderr.String(), "token") {
			t.Errorf("a bad token gave the exit code %d and %q", code, &stranger.Stderr)
		}

		ann := s.launch(t, cluster.URLs()[0], "--user", "ann", "--role", "spectator")
		ann.await(`{"event":"ready","user":"ann","role":"spectator"}`)
		testcluster.Do(t, cluster.Dial("ops", client.Server), client.Kick{User: "ann", Reason: "rude"})
		ann.await(`{"event":"disconnected","reason":"kicked","retrying":false}`)
		_ = ann.Stdin.Close()
		if code := ann.Wait(); code != 1 {
			t.Errorf("a kick gave the exit code %d", code)
		}
	})
}
