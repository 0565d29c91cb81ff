// Copies to, from and within the engines.
#include <ATen/MemoryOverlap.h>

#include <span>

#include "engines/bridge/counters.h"
#include "engines/bridge/primitives.h"

namespace gradgate::bridge {
namespace {

/// An uninitialised host tensor that lies in memory as `tensor` does, with its gaps and its lazy signs.
Tensor host_twin(const Tensor& tensor) {
  Tensor twin = at::empty_strided(tensor.sizes(), tensor.strides(), at::dtype(tensor.scalar_type()));
  twin._set_conj(tensor.is_conj());
  twin._set_neg(tensor.is_neg());
  return twin;
}

/// Kernels see memory, and not the sign that a view of it may carry.
void copy_on_engine(const Tensor& source, const Tensor& target) {
  map_into(target, source.is_neg() == target.is_neg() ? Op::copy : Op::neg, source);
}

std::span<std::byte> bytes_of(const Tensor& twin) {
  return {static_cast<std::byte*>(twin.data_ptr()), twin.storage().nbytes()};
}

std::int64_t first_byte(const Tensor& tensor) { return tensor.storage_offset() * tensor.element_size(); }

bool computable(const Tensor& tensor) { return engine_type(tensor.scalar_type()).has_value(); }

Tensor download(const Tensor& tensor) {
  Tensor twin = host_twin(tensor);
  engines::Buffer& buffer = buffer_of(tensor);
  if (buffer.engine().read(buffer, first_byte(tensor), bytes_of(twin))) {
    count_download(tensor.numel(), bytes_of(twin).size());
  }
  return twin;
}

void upload(const Tensor& source, const Tensor& target) {
  const bool dense = target.is_non_overlapping_and_dense();
  if (computable(target) && (!dense || source.numel() < target.numel())) {
    const Tensor compact = new_tensor(target.device(), target.scalar_type(), source.sizes());
    upload(source, compact);
    return copy_on_engine(compact, target);
  }
  // What lies in the gaps must be written back as it was.
  const Tensor twin = dense ? host_twin(target) : download(target);
  twin.copy_(source);
  engines::Buffer& buffer = buffer_of(target);
  buffer.engine().write(buffer, first_byte(target), bytes_of(twin));
  count_upload(target.numel(), bytes_of(twin).size());
}

Tensor copy_from(const Tensor& source, const Tensor& target) {
  TORCH_CHECK(at::is_expandable_to(source.sizes(), target.sizes()), "cannot copy a tensor of shape ",
              source.sizes(), " into one of shape ", target.sizes());
  at::assert_no_internal_overlap(target);
  if (target.numel() == 0) return target;
  if (!on_engine(target)) {
    target.copy_(download(source));
  } else if (source.device() != target.device()) {
    upload(on_engine(source) ? download(source) : source, target);
  } else if (computable(source) && computable(target)) {
    copy_on_engine(source, target);
  } else {
    count_fallback("aten::copy_");
    const TransferAccount account(&Counters::fallback_traffic);
    upload(download(source), target);
  }
  return target;
}

}  // namespace

void define_transfers() {
  define("_copy_from", copy_from, Kind::any_dtype);
  define(
      "_copy_from_and_resize",
      [](const Tensor& source, const Tensor& target) {
        return copy_from(source, target.resize_(source.sizes()));
      },
      Kind::any_dtype);
  define("_local_scalar_dense", [](const Tensor& self) { return download(self).item(); }, Kind::any_dtype);
}

}  // namespace gradgate::bridge
