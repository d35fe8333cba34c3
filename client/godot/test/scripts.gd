extends AmbitTest
## Loads every script, so that Godot reports its warnings, which this project makes errors.


func run() -> void:
	for folder: String in ["res://addons/ambit", "res://sample", "res://test"]:
		for file: String in DirAccess.get_files_at(folder):
			if file.ends_with(".gd"):
				expect(load(folder.path_join(file)) is GDScript, true)
	await get_tree().process_frame
