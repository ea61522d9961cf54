#pragma once

#include <gnomon/io/atomic_file.hpp>
#include <gnomon/io/conversion.hpp>
#include <gnomon/io/erased_tensor.hpp>
#include <gnomon/io/input_file.hpp>
#include <gnomon/runtime/interrupt_scope.hpp>

// Moves a tensor's elements to and from a file in row-major order, a piece at a time.
namespace gnomon::detail {

/// Tests lower it to cut small tensors too.
GNOMON_DETAIL_SHARED inline index_t file_piece_bytes = index_t{4} << 20;

/// An interrupt waits until a save, or a load into the user's tensors, is done.
struct WholeFile : HeldInterrupts {
  explicit WholeFile(const FileCall& file) : HeldInterrupts(file.call) {
    refuse_during_capture(file.call);
  }
};

/// Host memory for one piece, taken when it is first needed.
class PieceBuffer {
 public:
  PieceBuffer(index_t bytes, const Call& call) : bytes_(bytes), call_(call) {}

  char* data() {
    if (!memory_) memory_ = Runtime<cpu>::scratch(bytes_, {}, call_);
    return static_cast<char*>(memory_.get());
  }

 private:
  index_t bytes_;
  Call call_;
  Memory memory_;
};

inline index_t piece_elements(const ErasedTensor& tensor, StoredType stored) {
  const index_t widest = greater(tensor.view.element_bytes, info_of(stored).bytes);
  return lesser(tensor.view.size(), file_piece_bytes / widest);
}

/// `stored` must hold every value of the tensor's type.
inline void write_elements(AtomicFile& output, const ErasedTensor& tensor, StoredType stored,
                           const Call& call) {
  const index_t most = piece_elements(tensor, stored);
  const index_t stored_bytes = info_of(stored).bytes;
  PieceBuffer packed(most * tensor.view.element_bytes, call);
  PieceBuffer converted(most * stored_bytes, call);
  for_each_piece(tensor.view, most, [&](const ByteView& piece) {
    const char* elements = piece.data;
    if (!tensor.packer->on_host || !piece.is_packed()) {
      tensor.packer->pack(packed.data(), piece, tensor.stream, call);
      elements = packed.data();
    }
    if (stored != tensor.type) {
      convert_elements(converted.data(), stored, elements, tensor.type, piece.size());
      elements = converted.data();
    }
    output.write({elements, static_cast<std::size_t>(piece.size() * stored_bytes)});
  });
}

struct StoredElements {
  index_t offset;
  StoredType type;
  bool big_endian = false;
};

inline void read_elements(const InputFile& input, const StoredElements& stored,
                          const ErasedTensor& tensor, const FileCall& file) {
  const index_t most = piece_elements(tensor, stored.type);
  const index_t stored_bytes = info_of(stored.type).bytes;
  PieceBuffer packed(most * tensor.view.element_bytes, file.call);
  PieceBuffer unconverted(most * stored_bytes, file.call);
  index_t done = 0;
  for_each_piece(tensor.view, most, [&](const ByteView& piece) {
    const index_t count = piece.size();
    const bool in_place = tensor.packer->on_host && piece.is_packed();
    char* const elements = in_place ? piece.data : packed.data();
    // A read that fails halfway must not leave invalid bools in the tensor.
    const bool staged = stored.type != tensor.type || stored.type == StoredType::boolean;
    char* const raw = staged ? unconverted.data() : elements;
    note_write(reinterpret_cast<index_t>(piece.data), file.call.caller);
    input.read(raw, stored.offset + done * stored_bytes, count * stored_bytes, file);
    if (stored.big_endian) reverse_byte_order(raw, count, stored.type);
    if (stored.type == StoredType::boolean) make_valid_bools(raw, count);
    if (staged) {
      const index_t fitted = convert_elements(elements, tensor.type, raw, stored.type, count);
      if (fitted < count) {
        file.fail("its element ", done + fitted, " is ",
                  element_text(raw + fitted * stored_bytes, stored.type), ", which ",
                  info_of(tensor.type).name, " cannot hold; the file's type is ",
                  info_of(stored.type).name);
      }
    }
    if (!in_place) tensor.packer->unpack(piece, elements, tensor.stream, file.call);
    done += count;
  });
}

}  // namespace gnomon::detail
