extends SceneTree
## Runs a script of this folder, for godot_test.go: [code]godot --script res://test/run.gd -- NAME ARGUMENT...[/code]


func _initialize() -> void:
	Engine.max_fps = 120
	var script: GDScript = load("res://test/%s.gd" % OS.get_cmdline_user_args()[0])
	var test: AmbitTest = script.new()
	root.add_child(test)
	await process_frame
	await test.call(&"run")
	print("finished")
	quit()
