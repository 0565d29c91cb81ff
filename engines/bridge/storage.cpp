#include "engines/bridge/storage.h"

#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "engines/bridge/backend.h"
#include "engines/bridge/counters.h"
#include "engines/bridge/operators.h"

namespace gradgate::bridge {
namespace {

using Handle = std::shared_ptr<engines::Buffer>;

/// LibTorch compares data pointers to find overlaps, so each storage needs a range of its own. These lie
/// where no process has memory,
/// so code that takes one for a host pointer faults at once instead of corrupting anything.
void* unmapped_address(std::int64_t bytes) {
  constexpr std::uintptr_t alignment = 256;
  static std::atomic<std::uintptr_t> next = std::uintptr_t{1} << 55 | std::uintptr_t{1} << 62;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(next.fetch_add((bytes / alignment + 1) * alignment));
}

void drop_handle(void* handle) { delete static_cast<Handle*>(handle); }

c10::DataPtr hold(const Handle& buffer, c10::Device device) {
  return {unmapped_address(buffer->bytes()), new Handle(buffer), drop_handle, device};
}

engines::Buffer& held_by(const c10::DataPtr& pointer) {
  TORCH_CHECK(pointer.get_deleter() == drop_handle, "this tensor's memory does not belong to an engine");
  return **static_cast<Handle*>(pointer.get_context());
}

c10::DataPtr allocate_on(c10::Device device, std::int64_t bytes) try {
  const auto buffer = std::make_shared<engines::Buffer>(engine_of(device), bytes);
  count_allocation(bytes);
  return hold(buffer, device);
} catch (const OutOfMemory& error) {
  rethrow_for_torch(error);
}

struct CurrentAllocator : c10::Allocator {
  c10::DataPtr allocate(std::size_t bytes) override { return allocate_on(resolve(at::kPrivateUse1), bytes); }
  void copy_data(void*, const void*, std::size_t) const override {
    TORCH_CHECK(false, "gradgate's engines have no copy-on-write storage");
  }
};

Tensor tensor_over(c10::DataPtr pointer, at::ScalarType dtype) {
  const std::int64_t bytes = held_by(pointer).bytes();
  c10::Storage storage(c10::Storage::use_byte_size_t(), bytes, std::move(pointer), &current_allocator(),
                       true);
  return at::detail::make_tensor<c10::TensorImpl>(std::move(storage),
                                                  c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                                  c10::scalarTypeToTypeMeta(dtype));
}

std::int64_t bytes_for(at::ScalarType dtype, at::IntArrayRef sizes, at::IntArrayRef strides,
                       std::int64_t offset) {
  at::detail::check_size_nonnegative(sizes);
  if (strides.empty())
    return at::detail::computeStorageNbytesContiguous(sizes, c10::elementSize(dtype), offset);
  return at::detail::computeStorageNbytes(sizes, strides, c10::elementSize(dtype), offset);
}

void set_geometry(const Tensor& tensor, at::IntArrayRef sizes, at::IntArrayRef strides) {
  if (strides.empty()) {
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  } else {
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
  }
}

/// As set_geometry, growing the storage to fit.
void reshape_in_place(const Tensor& tensor, at::IntArrayRef sizes, at::IntArrayRef strides) {
  const std::size_t bytes = bytes_for(tensor.scalar_type(), sizes, strides, tensor.storage_offset());
  if (c10::multiply_integers(sizes) > 0 && bytes > tensor.storage().nbytes())
    resize_storage(tensor.storage(), bytes);
  set_geometry(tensor, sizes, strides);
}

Tensor with_format(const Tensor& tensor, std::optional<at::MemoryFormat> format) {
  if (format) tensor.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  return tensor;
}

Tensor empty(const Ints& sizes, std::optional<at::ScalarType> dtype, Unused, c10::Device device, Unused,
             std::optional<at::MemoryFormat> format) {
  return with_format(new_tensor(device, c10::dtype_or_default(dtype), sizes), format);
}

Tensor empty_strided(const Ints& sizes, const Ints& strides, std::optional<at::ScalarType> dtype, Unused,
                     c10::Device device) {
  return new_tensor(device, c10::dtype_or_default(dtype), sizes, strides);
}

Tensor resize(const Tensor& self, const Ints& sizes, std::optional<at::MemoryFormat> format) {
  if (self.sizes() != at::IntArrayRef(sizes)) reshape_in_place(self, sizes, {});
  return with_format(self, format);
}

Tensor set_storage(const Tensor& self, const c10::Storage& storage, std::int64_t offset, const Ints& sizes,
                   const Ints& strides) {
  TORCH_CHECK(storage.device() == self.device(), "a tensor on ", self.device(), " cannot take storage on ",
              storage.device());
  self.unsafeGetTensorImpl()->set_storage_keep_dtype(storage);
  self.unsafeGetTensorImpl()->set_storage_offset(offset);
  reshape_in_place(self, sizes, strides);
  return self;
}

}  // namespace

std::optional<engines::Type> engine_type(at::ScalarType dtype) {
  switch (dtype) {
    case at::kFloat:
      return engines::Type::float32;
    case at::kLong:
      return engines::Type::int64;
    case at::kInt:
      return engines::Type::int32;
    case at::kChar:
      return engines::Type::int8;
    case at::kByte:
      return engines::Type::uint8;
    case at::kBool:
      return engines::Type::boolean;
    default:
      return std::nullopt;
  }
}

engines::Buffer& buffer_of(const Tensor& tensor) {
  TORCH_CHECK(on_engine(tensor), "Expected all tensors to be on the same device, but one of shape ",
              tensor.sizes(), " is on ", tensor.device(),
              ". Make it with the options of an input, or register it as a buffer");
  return held_by(tensor.storage().data_ptr());
}

engines::View view_of(const Tensor& tensor) {
  engines::Buffer& buffer = buffer_of(tensor);
  const std::optional<engines::Type> type = engine_type(tensor.scalar_type());
  const at::IntArrayRef sizes = tensor.sizes();
  const at::IntArrayRef strides = tensor.strides();
  // A reduction or a scatter may add an axis.
  if (!type || sizes.size() >= engines::max_rank) throw Declined();
  engines::View view{&buffer, *type, tensor.storage_offset()};
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) view.append(sizes[axis], strides[axis]);
  return view;
}

Tensor new_tensor(c10::Device device, at::ScalarType dtype, at::IntArrayRef sizes, at::IntArrayRef strides) {
  Tensor tensor = tensor_over(allocate_on(resolve(device), bytes_for(dtype, sizes, strides, 0)), dtype);
  set_geometry(tensor, sizes, strides);
  return tensor;
}

Tensor tensor_of(const engines::Array& array, c10::Device device) {
  Tensor tensor = tensor_over(hold(array.buffer, device), at::kFloat);
  set_geometry(tensor, {array.view.shape.data(), static_cast<std::size_t>(array.view.rank)}, {});
  return tensor;
}

void resize_storage(const c10::Storage& storage, std::size_t bytes) {
  c10::DataPtr resized = allocate_on(storage.device(), bytes);
  engines::View from{&held_by(storage.data_ptr()), engines::Type::uint8};
  from.append(std::min(bytes, storage.nbytes()), 1);
  engines::View to = from;
  to.buffer = &held_by(resized);
  to.buffer->engine().launch(engines::Map{engines::Op::copy, to, {from}});
  storage.set_data_ptr_noswap(std::move(resized));
  storage.set_nbytes(bytes);
}

void rethrow_for_torch(const OutOfMemory& error) { C10_THROW_ERROR(OutOfMemoryError, error.what()); }

c10::Allocator& current_allocator() {
  static auto* allocator = new CurrentAllocator;
  return *allocator;
}

void define_storage() {
  define("empty.memory_format", empty, Kind::any_dtype);
  define("empty_strided", empty_strided, Kind::any_dtype);
  define("resize_", resize, Kind::any_dtype);
  define("set_.source_Storage_storage_offset", set_storage, Kind::any_dtype);
  define(
      "set_", [](const Tensor& self) { return self.set_(at::empty({0}, self.options())); }, Kind::any_dtype);
  define(
      "_efficientzerotensor",
      [](const Ints& sizes, std::optional<at::ScalarType> dtype, Unused, c10::Device device) {
        return at::zeros(sizes, at::device(device).dtype(dtype));
      },
      Kind::any_dtype);
  // Module::to swaps a parameter's data in place only if this allows it.
  define(
      "_has_compatible_shallow_copy_type",
      [](const Tensor& self, const Tensor& from) { return self.layout() == from.layout(); }, Kind::any_dtype);
  for (const char* name : {"as_strided", "view", "_reshape_alias", "unfold", "view_as_real",
                           "view_as_complex", "set_.source_Tensor", "set_.source_Storage", "is_set_to"}) {
    borrow_from_cpu(name);
  }
}

}  // namespace gradgate::bridge
