#include "fashion_mnist.h"

#include <boost/endian/conversion.hpp>
#include <boost/iostreams/filter/gzip.hpp>
#include <boost/iostreams/filtering_stream.hpp>
#include <fstream>
#include <stdexcept>

namespace {

/// An IDX file is a tag, a size for each axis, and then the bytes. Words are big-endian.
torch::Tensor read_idx(const std::filesystem::path& path, std::vector<std::int64_t> item_shape) {
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw std::runtime_error("cannot open " + path.string() +
                             ". Build the target fashion_mnist, or give the data's folder with --data");
  }
  boost::iostreams::filtering_istream stream;
  stream.push(boost::iostreams::gzip_decompressor());
  stream.push(file);
  const auto word = [&stream] {
    std::uint32_t value = 0;
    stream.read(reinterpret_cast<char*>(&value), sizeof value);
    return std::int64_t{boost::endian::big_to_native(value)};
  };
  constexpr std::int64_t unsigned_bytes_tag = 0x800;
  constexpr std::int64_t most_items = 1'000'000;
  bool sound = word() == unsigned_bytes_tag + std::ssize(item_shape) + 1;
  const std::int64_t count = word();
  for (const std::int64_t size : item_shape) sound = sound && word() == size;
  if (sound && count > 0 && count <= most_items) {
    item_shape.insert(item_shape.begin(), count);
    torch::Tensor items = torch::empty(item_shape, torch::kByte);
    if (stream.read(static_cast<char*>(items.data_ptr()), items.numel())) return items;
  }
  throw std::runtime_error(path.string() + " is not a whole gzipped IDX file of Fashion-MNIST");
}

}  // namespace

LabelledImages read_images(const std::filesystem::path& folder, const std::string& part) {
  return {read_idx(folder / (part + "-images-idx3-ubyte.gz"), {image_side, image_side}),
          read_idx(folder / (part + "-labels-idx1-ubyte.gz"), {})};
}
