// One invocation for each point. A point is (x, y), with the image's corner pixels at -1 and 1, and the image
// is zero outside.
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer Image { float image[]; };
layout(binding = 1) readonly buffer Points { vec2 points[]; };
layout(push_constant) uniform Sizes { ivec2 size; };

vec2 pixels_per_unit() { return vec2(size - 1) / 2; }
bool inside(ivec2 pixel) { return all(greaterThanEqual(pixel, ivec2(0))) && all(lessThan(pixel, size)); }
int position(ivec2 pixel) { return pixel.y * size.x + pixel.x; }
float value(ivec2 pixel) { return inside(pixel) ? image[position(pixel)] : 0; }

// One of the four pixels around a point.
struct Tap {
  ivec2 pixel;
  vec2 weights;  // Along each axis.
  vec2 slopes;   // Of those weights, against the point.
};

Tap tap_of(vec2 point, int corner) {
  vec2 at = (point + 1) * pixels_per_unit();
  ivec2 side = ivec2(corner & 1, corner >> 1);
  return Tap(ivec2(floor(at)) + side, mix(1 - fract(at), fract(at), bvec2(side)),
             vec2(2 * side - 1) * pixels_per_unit());
}
