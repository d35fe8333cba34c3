extends AmbitTest
## Writes and reads every kind of value, and makes calls.

const MIN_INT: int = -0x7fffffffffffffff - 1


## The Go side has the same value as JSON.
func everything() -> TrialWorld.EverythingStruct:
	var all: TrialWorld.EverythingStruct = TrialWorld.EverythingStruct.new()
	all.real = -1.5e30
	all.single = 0.25
	all.small = -2147483648
	all.large = -1
	all.zigzag = MIN_INT
	all.fixed = 4294967295
	all.signed_fixed = -2
	all.wide = -3
	all.true_ = true
	all.text = "⚓"
	all.data = [0, 255]
	all.key = TrialWorld.KeyEnum.KEY_BENT
	all.numbers = [-1, 0, 7]
	all.floats = [0.5, -2.0]
	all.sticks[-4] = TrialWorld.StickStruct.new()
	all.sticks[-4].push = 2
	all.inner = TrialWorld.EverythingStruct.new()
	all.inner.small = 1
	all.zero = 0
	all.friend = TrialWorld.RefStruct.new()
	all.friend.name = "gate"
	all.when_ = TrialWorld.TimestampStruct.new()
	all.when_.seconds = 1
	all.stick.push = 1
	all.keys = [TrialWorld.KeyEnum.KEY_NONE, TrialWorld.KeyEnum.KEY_BENT]
	return all


func run() -> void:
	add_client()
	var me: TrialWorld.NodeEntity = await enter("Node", Vector3(1, 2, 3))
	expect([me.type, me.owner, me.map, me.is_owned, me.position], ["Node", "ann", "yard", true, Vector3(1, 2, 3)])
	expect([me.score, me.has_field("score"), me.tools.size(), me.load.inner == null], [null, false, 0, true])

	me.write({"name": "før", "signal": -1, "score": 0, "script": PackedByteArray([1]), "key": TrialWorld.KeyEnum.KEY_BENT})
	expect([me.name_, me.signal_, me.score, me.script_, me.key], ["før", -1, 0, PackedByteArray([1]), -1])
	succeed(await me.set_load(everything()))
	succeed(await me.set_tools(["saw", "axe"]))
	var edits: Array[AmbitEdit] = [
		AmbitEdit.add("gold", 5, 0, 9),
		AmbitEdit.append("tools", ["awl"]),
		AmbitEdit.remove("tools", ["saw"]),
		AmbitEdit.put("rations", {"rum": 1, "tea": 2}),
		AmbitEdit.delete("rations", ["tea"]),
		AmbitEdit.add_to_entry("rations", "rum", 2),
		AmbitEdit.splice("script", 1, [2]),
	]
	var once: AmbitOptions = AmbitOptions.new().with_key("once")
	succeed(await me.edit(edits, once))
	succeed(await me.edit(edits, once))
	await until(func() -> bool: return me.gold == 5 and me.load.text != "" and me.script_.size() == 2)
	expect([me.tools, me.rations, me.script_], [["axe", "awl"], {"rum": 3}, PackedByteArray([1, 2])])
	expect(me.load.encode(), everything().encode())

	var refusals: Array[Array] = record(client.refused)
	expect((await me.edit([AmbitEdit.add("gold", 5, 0, 9)])).error, "conflict")
	expect((await me.set_yaw(1, AmbitOptions.new().only_if({"gold": 4}))).error, "conflict")
	expect(str(await me.write({"glod": 1})), "invalid: Node has no field glod")
	expect((await me.write({"tools": [1]})).error, "invalid")
	expect(refusals.size(), 4)

	var echo: AmbitReply = succeed(await me.echo(everything(), AmbitOptions.new().aimed(me, me.position, Vector3.RIGHT)))
	expect((echo.result as TrialWorld.EverythingStruct).encode(), everything().encode())

	var gifts: Array[Array] = record(me.gifts_changed)
	var freed: Array[Array] = record(me.free__called)
	var delivered: Array[Array] = record(me.deliver_called)
	print("has written ", String.num_uint64(me.id, 16).lpad(16, "0"))
	await until(func() -> bool: return gifts and freed and delivered)
	expect(gifts, [[["net"]]])
	expect(freed, [["ops"]])
	expect((delivered[0][0] as TrialWorld.EverythingStruct).encode(), everything().encode())

	var removals: Array[Array] = record(me.removed)
	succeed(await me.destroy())
	await until(func() -> bool: return not removals.is_empty())
	expect([removals, me.is_in_replica, me.gold, me.position], [[[true]], false, 0, Vector3(1, 2, 3)])
	expect((await me.set_gold(1)).ok, false)
