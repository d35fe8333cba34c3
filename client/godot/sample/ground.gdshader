shader_type spatial;

void fragment() {
	vec2 square = floor((INV_VIEW_MATRIX * vec4(VERTEX, 1.0)).xz / 4.0);
	ALBEDO = vec3(0.2, 0.33, 0.18) + 0.025 * mod(square.x + square.y, 2.0);
}
