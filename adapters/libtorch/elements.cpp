#include "adapters/libtorch/elements.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <string>

#include "adapters/libtorch/placement.h"
#include "adapters/libtorch/surface/registered.h"
#include "harness/subject/dlpack.h"

namespace gradgate::libtorch {
namespace {

DLDataTypeCode code_of(torch::ScalarType type) {
  if (type == torch::kBool) return kDLBool;
  if (type == torch::kBFloat16) return kDLBfloat;
  if (c10::isComplexType(type)) return kDLComplex;
  if (c10::isFloatingType(type)) return kDLFloat;
  return c10::isSignedType(type) ? kDLInt : kDLUInt;
}

/// `tensor` is dense and on the CPU.
DLTensor described(const torch::Tensor& tensor, const void* data) {
  const auto bits = static_cast<std::uint8_t>(8 * tensor.element_size());
  return {.data = const_cast<void*>(data),
          .device = {kDLCPU, 0},
          .ndim = static_cast<std::int32_t>(tensor.dim()),
          .dtype = {static_cast<std::uint8_t>(code_of(tensor.scalar_type())), bits, 1},
          .shape = const_cast<std::int64_t*>(tensor.sizes().data()),
          .strides = const_cast<std::int64_t*>(tensor.strides().data()),
          .byte_offset = 0};
}

bool is_plain(const torch::Tensor& tensor) {
  return tensor.is_cpu() && tensor.layout() == torch::kStrided && !tensor.is_conj() && !tensor.is_neg() &&
         !tensor._is_zerotensor() && !c10::isFloat8Type(tensor.scalar_type());
}

torch::Tensor plain_copy(const torch::Tensor& tensor) {
  const auto type = c10::isFloat8Type(tensor.scalar_type()) ? torch::kFloat : tensor.scalar_type();
  return torch::empty(tensor.sizes(), type).copy_(tensor.detach().to_dense());
}

/// The part of a contiguous tensor that a read or write needs, so that no more crosses from or to a device.
torch::Tensor window(const torch::Tensor& tensor, std::int64_t offset, std::int64_t count) {
  return as_real(tensor.variable_data()).view(-1).narrow(0, offset, count);
}

bool has_windows(const torch::Tensor& tensor) {
  return !tensor.is_cpu() && tensor.layout() == torch::kStrided && tensor.is_contiguous() &&
         !tensor.is_conj();
}

/// The slices along the first axis that hold some elements, and the position at which they begin.
std::pair<torch::Tensor, std::int64_t> slices_around(const torch::Tensor& tensor, std::int64_t offset,
                                                     std::int64_t count) {
  if (tensor.layout() != torch::kStrided || tensor.dim() == 0 || tensor._is_zerotensor()) return {tensor, 0};
  const std::int64_t width = element_count(shape_of(tensor)) / tensor.size(0);
  const std::int64_t first = offset / width;
  return {tensor.variable_data().slice(0, first, (offset + count - 1) / width + 1), first * width};
}

void require_range(const torch::Tensor& tensor, std::int64_t offset, std::int64_t count) {
  const std::int64_t size = tensor.numel() * (tensor.is_complex() ? 2 : 1);
  if (offset >= 0 && offset + count <= size) return;
  throw std::out_of_range(
      c10::str("elements ", offset, " to ", offset + count, " lie outside a tensor of ", size));
}

bool holds_already(const torch::Tensor& tensor, std::int64_t offset, std::span<const double> values) {
  Values present(values.size());
  read_elements(tensor, offset, present);
  return std::ranges::equal(present, values);
}

Shape reversed_axes(const torch::Tensor& tensor) {
  Shape axes(tensor.dim());
  std::iota(axes.rbegin(), axes.rend(), 0);
  return axes;
}

torch::Tensor strided_copy(const torch::Tensor& tensor) {
  constexpr std::int64_t offset = 3;
  constexpr double gap_filler = 7;
  Shape strides;
  std::int64_t extent = 2;
  for (const std::int64_t size : tensor.sizes()) {
    strides.push_back(extent);
    extent *= std::max<std::int64_t>(size, 1);
  }
  // The gaps between integers hold the same integers, since any others might be indices out of range.
  const auto memory = has_derivative(tensor.scalar_type())
                          ? torch::full({offset + extent}, gap_filler, tensor.options())
                          : tensor.detach().flatten().repeat({offset + 2});
  return memory.as_strided(tensor.sizes(), strides, offset).copy_(tensor);
}

}  // namespace

Dtype dtype_of(const torch::Tensor& tensor) {
  const auto type = tensor.scalar_type();
  if (c10::isIntegralType(type, /*includeBool=*/true) || c10::isFloat8Type(type)) return Dtype::integer;
  switch (c10::toRealValueType(type)) {
    case torch::kDouble:
      return Dtype::float64;
    case torch::kFloat:
      return Dtype::float32;
    case torch::kHalf:
      return Dtype::float16;
    case torch::kBFloat16:
      return Dtype::bfloat16;
    default:
      throw Unsupported(c10::str("gradgate cannot read tensors of type ", type));
  }
}

Shape shape_of(const torch::Tensor& tensor) {
  Shape shape = tensor.sizes().vec();
  if (tensor.is_complex()) shape.push_back(2);
  return shape;
}

torch::Tensor stored(const torch::Tensor& tensor) {
  if (tensor.layout() == torch::kStrided) return tensor;
  return tensor.is_sparse() ? tensor.detach()._values() : tensor.detach().values();
}

torch::Tensor where_stored(const torch::Tensor& dense, const torch::Tensor& tensor) {
  if (!dense.defined() || tensor.layout() == torch::kStrided) return dense;
  const auto axes = (tensor.is_sparse() ? tensor.detach() : tensor.detach().to_sparse())._indices().unbind();
  return dense.index(std::vector<torch::indexing::TensorIndex>(axes.begin(), axes.end()));
}

void read_elements(const torch::Tensor& tensor, std::int64_t offset, std::span<double> values) {
  require_range(tensor, offset, std::ssize(values));
  if (values.empty()) return;
  if (is_plain(tensor))
    return gradgate::read_elements(described(tensor, tensor.const_data_ptr()), offset, values);
  if (has_windows(tensor)) return read_elements(window(tensor, offset, std::ssize(values)).cpu(), 0, values);
  const auto [slices, begin] = slices_around(tensor, offset, std::ssize(values));
  read_elements(plain_copy(slices), offset - begin, values);
}

Values values_of(const torch::Tensor& tensor) {
  Values values(tensor.numel() * (tensor.is_complex() ? 2 : 1));
  read_elements(tensor, 0, values);
  return values;
}

std::optional<MutableNumbers> cells_of(const torch::Tensor& tensor, bool writable) {
  if (!tensor.defined() || !is_plain(tensor)) return std::nullopt;
  return gradgate::cells_of(
      described(tensor, writable ? tensor.mutable_data_ptr() : tensor.const_data_ptr()));
}

void write_elements(const torch::Tensor& tensor, std::int64_t offset, std::span<const double> values) {
  require_range(tensor, offset, std::ssize(values));
  // Putting back what was read must not lose the low bits of a large integer.
  const bool lossy = tensor.scalar_type() == torch::kLong;
  if (values.empty() || (lossy && holds_already(tensor, offset, values))) return;
  if (is_plain(tensor)) {
    return gradgate::write_elements(described(tensor, tensor.mutable_data_ptr()), offset, values);
  }
  if (has_windows(tensor)) {
    const auto target = window(tensor, offset, std::ssize(values));
    const auto host = torch::empty(target.sizes(), target.scalar_type());
    write_elements(host, 0, values);
    target.copy_(host);
    return;
  }
  const auto [slices, begin] = slices_around(tensor, offset, std::ssize(values));
  const auto host = plain_copy(slices);
  write_elements(host, offset - begin, values);
  slices.variable_data().copy_(host);
}

torch::Tensor tensor_like(const torch::Tensor& model, std::span<const double> values) {
  if (std::ssize(values) != element_count(shape_of(model))) {
    throw std::out_of_range(c10::str(values.size(), " values do not fill a tensor of shape ", model.sizes()));
  }
  const auto host = torch::empty(model.sizes(), model.scalar_type());
  gradgate::write_elements(described(host, host.mutable_data_ptr()), 0, values);
  return host.to(model.device());
}

torch::Tensor copy_with_layout(const torch::Tensor& tensor, Layout layout) {
  if (tensor.layout() != torch::kStrided) return tensor.clone();
  if (layout == Layout::contiguous || tensor.numel() == 0)
    return tensor.clone(torch::MemoryFormat::Contiguous);
  if (layout == Layout::strided) return strided_copy(tensor);
  if (layout == Layout::broadcast) return tensor.reshape(-1).select(0, 0).clone().expand(tensor.sizes());
  const Shape axes = reversed_axes(tensor);
  return tensor.permute(axes).clone(torch::MemoryFormat::Contiguous).permute(axes);
}

}  // namespace gradgate::libtorch
