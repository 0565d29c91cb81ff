#include "adapters/c/tensor.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "harness/base/phrase.h"
#include "harness/subject/dlpack.h"

namespace gradgate::c {
namespace {

constexpr int max_rank = 32;
constexpr double max_elements = 0x1p40;
/// What lies between the elements of a strided tensor: far from any value that the harness writes.
constexpr double gap_value = 97;

void check(const DLTensor& tensor) {
  if (tensor.ndim < 0 || tensor.ndim > max_rank) {
    throw std::invalid_argument(phrase("its ndim is {}, outside 0 to {}", tensor.ndim, max_rank));
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) throw std::invalid_argument("its shape is NULL");
  double elements = 1;
  for (const std::int64_t length : std::span(tensor.shape, tensor.ndim)) {
    if (length < 0) throw std::invalid_argument(phrase("its shape has an axis of {}", length));
    elements *= length;
    if (elements > max_elements) throw std::invalid_argument("its shape has more than 2^40 elements");
  }
  if (elements > 0 && tensor.data == nullptr) throw std::invalid_argument("its data is NULL");
  dtype_of(tensor);
}

void require_fit(std::int64_t offset, std::int64_t count, const Values& values) {
  if (offset >= 0 && offset + count <= std::ssize(values)) return;
  throw std::out_of_range(
      phrase("elements {} to {} lie outside a tensor of {}", offset, offset + count, values.size()));
}

DLTensor describe(void* data, DLDataType type, Shape& axes, Shape& strides, std::uint64_t byte_offset) {
  return {.data = data,
          .device = {kDLCPU, 0},
          .ndim = static_cast<std::int32_t>(axes.size()),
          .dtype = type,
          .shape = axes.data(),
          .strides = strides.empty() ? nullptr : strides.data(),
          .byte_offset = byte_offset};
}

Shape strides_of(const Shape& axes, Layout layout) {
  Shape strides(axes.size());
  if (layout == Layout::broadcast) return strides;
  std::int64_t stride = layout == Layout::strided ? 2 : 1;
  for (std::size_t step = 0; step < axes.size(); ++step) {
    const std::size_t axis = layout == Layout::contiguous ? axes.size() - 1 - step : step;
    strides[axis] = stride;
    stride *= axes[axis];
  }
  return strides;
}

}  // namespace

TensorView::TensorView(const DLTensor& tensor, bool may_be_on_device) : tensor_(tensor) {
  if (on_device() && !may_be_on_device) {
    throw std::invalid_argument(phrase(
        "its device type is {}, but without the callbacks to_host and to_device only kDLCPU (1) can be read",
        static_cast<int>(tensor.device.device_type)));
  }
  check(tensor);
  axes_.assign(tensor.shape, tensor.shape + tensor.ndim);
  strides_ = tensor.strides == nullptr ? strides_of(axes_, Layout::contiguous)
                                       : Shape(tensor.strides, tensor.strides + tensor.ndim);
}

DLTensor TensorView::tensor() {
  DLTensor described = describe(tensor_.data, tensor_.dtype, axes_, strides_, tensor_.byte_offset);
  described.device = tensor_.device;
  return described;
}

bool TensorView::same_as(const TensorView& other) const {
  const auto start = [](const DLTensor& of) { return static_cast<const char*>(of.data) + of.byte_offset; };
  return element_count(axes_) > 0 && axes_ == other.axes_ && strides_ == other.strides_ &&
         start(tensor_) == start(other.tensor_);
}

TensorCopy TensorCopy::zeros_like(const DLTensor& tensor) {
  return {tensor.dtype, Shape(tensor.shape, tensor.shape + tensor.ndim),
          Values(element_count(shape_of(tensor)))};
}

TensorCopy TensorCopy::of(const DLTensor& tensor) {
  TensorCopy copy = zeros_like(tensor);
  read_elements(tensor, 0, copy.values);
  return copy;
}

Shape TensorCopy::shape() const {
  Shape lengths = axes;
  Shape dense;
  return shape_of(describe(nullptr, type, lengths, dense, 0));
}

Dtype TensorCopy::dtype() const { return dtype_of({.device = {kDLCPU, 0}, .dtype = type}); }

void TensorCopy::read(std::int64_t offset, std::span<double> to) const {
  require_fit(offset, to.size(), values);
  std::copy_n(values.begin() + offset, to.size(), to.begin());
}

void TensorCopy::write(std::int64_t offset, std::span<const double> from) {
  require_fit(offset, from.size(), values);
  std::ranges::transform(from, values.begin() + offset, [as = dtype()](double x) { return round_to(as, x); });
}

bool TensorCopy::same_values(const TensorCopy& other) const {
  return std::ranges::equal(values, other.values,
                            [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); });
}

HostTensor::HostTensor(const TensorCopy& source, Layout layout)
    : type_(source.type), axes_(source.axes), strides_(strides_of(axes_, layout)) {
  const std::int64_t element_bytes = type_.bits / 8;
  const bool gaps = layout == Layout::strided;
  // A broadcast tensor gets its full size too, so that a layer that ignores strides is wrong but not fatal.
  Shape span{gaps ? 2 * element_count(axes_) + 1 : element_count(axes_)};
  // The spare block takes a small overrun, which is for `memory` to report.
  memory_.resize(span[0] * element_bytes / sizeof(Block) + 2);
  if (layout != Layout::contiguous) {
    Shape dense;
    const DLTensor all = describe(memory_.data(), type_, span, dense, 0);
    write_elements(all, 0, Values(element_count(shape_of(all)), gap_value));
  }
  if (gaps) byte_offset_ = element_bytes;
  write_elements(tensor(), 0, source.values);
}

HostTensor::HostTensor(const TensorCopy& source, std::byte* memory)
    : type_(source.type), axes_(source.axes), strides_(strides_of(axes_, Layout::contiguous)), lent_(memory) {
  write_elements(tensor(), 0, source.values);
}

DLTensor HostTensor::tensor() {
  return describe(lent_ != nullptr ? static_cast<void*>(lent_) : memory_.data(), type_, axes_, strides_,
                  byte_offset_);
}

}  // namespace gradgate::c
