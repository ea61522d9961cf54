// Reads the gzipped IDX files of MNIST and Fashion-MNIST.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include <gnomon/gnomon.hpp>

#if defined(CONVNET_HAS_ZLIB)
#include <zlib.h>
#endif

/// A file of bytes with N axes.
template <int N>
gnomon::TensorContainer<gnomon::cpu, N, std::uint8_t> read_idx(const std::string& path) {
#if defined(CONVNET_HAS_ZLIB)
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw std::runtime_error("cannot open " + path);
  const auto read = [&](std::uint8_t* to, std::size_t count) {
    if (gzfread(to, 1, count, file.get()) != count) {
      throw std::runtime_error(path + " is damaged or cut short");
    }
  };
  const auto big_endian = [&] {
    std::uint8_t bytes[4];
    read(bytes, sizeof bytes);
    gnomon::index_t value = 0;
    for (const std::uint8_t byte : bytes) value = value * 256 + byte;
    return value;
  };
  if (big_endian() != 0x800 + N) {
    throw std::runtime_error(path + " is no IDX file of bytes with " + std::to_string(N) + " axes");
  }
  gnomon::Shape<N> shape;
  for (int axis = 0; axis < N; ++axis) shape[axis] = big_endian();
  gnomon::TensorContainer<gnomon::cpu, N, std::uint8_t> values(shape);
  read(values.data(), static_cast<std::size_t>(values.size()));
  return values;
#else
  throw std::runtime_error("cannot read " + path + ": this program was built without zlib");
#endif
}
