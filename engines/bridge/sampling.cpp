// Reading an image at other places than its own: padding, upsampling and grid sampling.

#include "engines/bridge/primitives.h"
#include "harness/base/phrase.h"

namespace gradgate::bridge {
namespace {

/// These two have the values of grid_sampler's arguments.
enum class Interpolation { linear, nearest, cubic };
enum class Outside { zeros, border, reflection };

/// The pixels that each coordinate reads along one axis, as a last axis, and their weights.
struct Taps {
  Tensor places;  ///< Whole numbers in float32, which may lie outside the image.
  Tensor weights;
};

Taps taps_around(const Tensor& coordinates, Interpolation interpolation) {
  const Tensor x = coordinates.unsqueeze(-1);
  // The weight is 1, with a gradient of zero rather than none.
  if (interpolation == Interpolation::nearest) return {x.detach().round(), x.round().clamp(1, 1)};
  const Tensor below = x.detach().floor();
  const Tensor t = x - below;
  if (interpolation == Interpolation::linear)
    return {below + positions(2, x, at::kFloat), at::cat({1 - t, t}, -1)};
  // Keys's cubic kernel, at distances up to 1 and from 1 to 2.
  constexpr double a = -0.75;
  const auto near = [](const Tensor& d) { return ((a + 2) * d - (a + 3)) * d * d + 1; };
  const auto far = [](const Tensor& d) { return a * (d - 1) * (d - 2) * (d - 2); };
  return {below + (positions(4, x, at::kFloat) - 1),
          at::cat({far(t + 1), near(t), near(1 - t), far(2 - t)}, -1)};
}

Tensor inside(const Tensor& places, std::int64_t size) {
  return places.clamp(0, size - 1).to(at::kLong).clamp_min(0);
}

/// `margins` are pairs, from the last axis backwards.
Tensor pad_from_inside(const Tensor& self, const Ints& margins, bool reflect) {
  Tensor padded = self;
  for (std::size_t i = 0; i + 1 < margins.size(); i += 2) {
    const std::int64_t axis = self.dim() - 1 - i / 2;
    const std::int64_t last = self.size(axis) - 1;
    TORCH_CHECK(!reflect || std::max(margins[i], margins[i + 1]) <= last, "a reflected padding of ", margins,
                " must be smaller than the input, ", self.sizes());
    const Tensor places = at::arange(-margins[i], last + 1 + margins[i + 1], self.options().dtype(at::kLong));
    padded = padded.index_select(axis, reflect ? last - (last - places.abs()).abs() : places.clamp(0, last));
  }
  return padded;
}

/// How far apart in the input the output's pixels lie.
double spacing(std::int64_t size, std::int64_t count, std::optional<double> scale) {
  return scale && *scale > 0 ? 1 / *scale : static_cast<double>(size) / count;
}

/// LibTorch has two kernels for plain nearest upsampling. The one for small or channels-last images ignores
/// the scale along an axis whose output is 1 or 2 times its input.
bool has_whole_factors(const Tensor& image, const Ints& counts) {
  if (counts.size() == 1) return false;
  const auto format = counts.size() == 2 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::ChannelsLast3d;
  return (image.is_contiguous(format) && image.size(1) > 3) ||
         (counts.size() == 2 && counts[0] + counts[1] <= 128);
}

/// Resamples one axis after another. `scales` are the last of the operator's arguments, one for each axis.
template <class Resample>
void compose_upsampling(const std::string& name, Resample resample) {
  const Body body = [resample, plain = name.starts_with("upsample_nearest")](Arguments arguments) {
    Tensor image = arguments[0].toTensor();
    const Ints counts = unbox<Ints>(arguments[1]);
    const bool align_corners = arguments[2].isBool() && arguments[2].toBool();
    const bool whole_factors = plain && has_whole_factors(image, counts);
    for (std::int64_t axis = -std::ssize(counts); axis < 0; ++axis) {
      const std::int64_t count = counts.end()[axis];
      auto scale = unbox<std::optional<double>>(arguments.end()[axis]);
      if (whole_factors && (count == image.size(axis) || count == 2 * image.size(axis))) scale.reset();
      image = resample(image, axis, count, scale, align_corners);
    }
    return box(image.contiguous());
  };
  define_boxed(name, body, Kind::composite);
}

auto nearest(double centre) {
  return [centre](const Tensor& image, std::int64_t axis, std::int64_t count, std::optional<double> scale,
                  bool) {
    const std::int64_t size = image.size(axis);
    const Tensor places = (positions(count, image, at::kFloat) + centre) * spacing(size, count, scale);
    return image.index_select(axis, places.to(at::kLong).clamp_max(size - 1));
  };
}

auto interpolated(Interpolation interpolation) {
  return [interpolation](const Tensor& image, std::int64_t axis, std::int64_t count,
                         std::optional<double> scale, bool align_corners) {
    const std::int64_t size = image.size(axis);
    const Tensor pixels = positions(count, image, at::kFloat);
    Tensor coordinates = align_corners ? pixels * (count > 1 ? (size - 1.0) / (count - 1) : 0)
                                       : (pixels + 0.5) * spacing(size, count, scale) - 0.5;
    if (interpolation == Interpolation::linear)
      coordinates = size == count ? pixels : coordinates.clamp_min(0);
    const Taps taps = taps_around(coordinates, interpolation);
    const Tensor values = image.transpose(axis, -1).index_select(-1, inside(taps.places, size).flatten());
    return (values.unflatten(-1, taps.places.sizes()) * taps.weights).sum(-1).transpose(axis, -1);
  };
}

Tensor bring_inside(const Tensor& x, std::int64_t size, Outside outside, bool align_corners) {
  if (outside == Outside::zeros) return x;
  const double edge = align_corners ? 0 : -0.5;
  const double width = size - 1 - 2 * edge;
  if (outside == Outside::border || width == 0) return x.clamp(0, size - 1);
  return (width + edge - ((x - edge).abs().fmod(2 * width) - width).abs()).clamp(0, size - 1);
}

Tensor grid_sample(const Tensor& input, const Tensor& grid, std::int64_t mode, std::int64_t padding,
                   bool align_corners) {
  const auto interpolation = static_cast<Interpolation>(mode);
  const auto outside = static_cast<Outside>(padding);
  const std::int64_t rank = input.dim() - 2;
  TORCH_CHECK(grid.dim() == input.dim() && grid.size(0) == input.size(0) && grid.size(-1) == rank,
              "a grid of shape ", grid.sizes(), " cannot sample an input of shape ", input.sizes());
  // Each of these is [batch, point, tap], and the taps multiply with every axis.
  Tensor places, weights, missed;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t size = input.size(2 + axis);
    const Tensor unit = grid.select(-1, rank - 1 - axis).flatten(1);
    const Tensor x = align_corners ? (unit + 1) * ((size - 1) / 2.0) : (unit + 1) * (size / 2.0) - 0.5;
    // LibTorch moves each tap of a cubic into the image, but the point itself otherwise.
    const bool cubic = interpolation == Interpolation::cubic;
    Taps taps = taps_around(cubic ? x : bring_inside(x, size, outside, align_corners), interpolation);
    if (cubic) taps.places = bring_inside(taps.places, size, outside, align_corners);
    const Tensor clamped = inside(taps.places, size);
    const Tensor off_image = clamped != taps.places;
    places = axis == 0 ? clamped : (places.unsqueeze(-1) * size + clamped.unsqueeze(-2)).flatten(2);
    weights = axis == 0 ? taps.weights : (weights.unsqueeze(-1) * taps.weights.unsqueeze(-2)).flatten(2);
    missed = axis == 0 ? off_image : (missed.unsqueeze(-1) | off_image.unsqueeze(-2)).flatten(2);
  }
  const Tensor index = places.flatten(1).unsqueeze(1).expand({-1, input.size(1), -1});
  const Tensor values = input.flatten(2).gather(2, index).unflatten(2, places.sizes().slice(1));
  const Tensor samples = (values.masked_fill(missed.unsqueeze(1), 0) * weights.unsqueeze(1)).sum(-1);
  return samples.unflatten(2, grid.sizes().slice(1, rank));
}

}  // namespace

void define_sampling() {
  for (const int rank : {1, 2, 3}) {
    compose(phrase("reflection_pad{}d", rank),
            [](const Tensor& self, const Ints& margins) { return pad_from_inside(self, margins, true); });
    compose(phrase("replication_pad{}d", rank),
            [](const Tensor& self, const Ints& margins) { return pad_from_inside(self, margins, false); });
    compose_upsampling(phrase("upsample_nearest{}d", rank), nearest(0));
    compose_upsampling(phrase("_upsample_nearest_exact{}d", rank), nearest(0.5));
  }
  for (const char* name : {"upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"}) {
    compose_upsampling(name, interpolated(Interpolation::linear));
  }
  compose_upsampling("upsample_bicubic2d", interpolated(Interpolation::cubic));
  compose("grid_sampler_2d", grid_sample);
  compose("grid_sampler_3d", grid_sample);
}

}  // namespace gradgate::bridge
