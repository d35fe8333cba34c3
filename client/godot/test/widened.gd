extends AmbitTest
## Reads doubles as a game would that was built while they were floats.


class OldChart:
	extends TrialWorld.ChartStruct

	func _members() -> Array[AmbitMember]:
		var members: Array[AmbitMember] = super()
		for member: AmbitMember in members:
			member.kind = AmbitMember.Kind.FLOAT
		return members


func run() -> void:
	add_client()
	var me: TrialWorld.NodeEntity = await enter("Node", Vector3.ZERO)
	var chart: TrialWorld.ChartStruct = TrialWorld.ChartStruct.new()
	chart.scale = 0.1
	chart.depths = [1.5, -2.0]
	succeed(await me.write({"chart": chart, "depths": [0.3]}))
	await until(func() -> bool: return not me.depths.is_empty())

	me._members["depths"].kind = AmbitMember.Kind.FLOAT
	me._members["chart"].struct = OldChart
	expect([me.depths, me.chart.scale, me.chart.depths], [[0.3], 0.1, [1.5, -2.0]])
	expect((await me.set_depths([1.0])).error, "invalid")
