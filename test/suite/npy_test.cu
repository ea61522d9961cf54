// .npy files. The expected values are in npy/README.md, or are literal bytes.
#include "support/files.hpp"

using namespace gnomon;
using namespace support;
using std::int32_t, std::int64_t, std::int8_t, std::uint8_t;

BOOST_AUTO_TEST_SUITE(npy_files)

namespace {

std::string npy_file(const std::string& dictionary, const std::string& data = "") {
  return "\x93NUMPY\1\0"s + bytes({static_cast<std::uint16_t>(dictionary.size())}) + dictionary +
         data;
}

std::string npy_array(const std::string& type, const std::string& shape, const std::string& data) {
  return npy_file("{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + "}",
                  data);
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(numpy_files_of_every_version_order_and_rank_load, xpu, Devices) {
  for (const index_t piece_bytes : {8, 24, 4096}) {
    const Override pieces(detail::file_piece_bytes, piece_bytes);
    for (const char* name : {"float32.npy", "version2.npy", "version3.npy"}) {
      check_loads<xpu, float>(sample(name), Shape{2, 3}, counting(6));
    }
    check_loads<xpu, double>(sample("fortran.npy"), Shape{2, 3, 2}, counting(12));
    check_loads<xpu, float>(sample("fortran.npy"), Shape{2, 3, 2}, counting(12));
    check_loads<xpu, float>(sample("transposed.npy"), Shape{3, 2}, {0, 3, 1, 4, 2, 5});
    check_loads<xpu, float>(sample("strided_view.npy"), Shape{2, 3}, {19, 21, 23, 7, 9, 11});
    check_loads<xpu, float>(sample("big_float32.npy"), Shape{3}, {1.5, -2, 256});
    check_loads<xpu, int32_t>(sample("big_fortran_int32.npy"), Shape{2, 3},
                              {1, -2, 3, 65536, 5, -2147483648.0});
    check_loads<xpu, double>(sample("rank0.npy"), Shape{}, {2.5});
    check_loads<xpu, float>(sample("rank6.npy"), Shape{1, 2, 1, 2, 1, 2}, counting(8));
    check_loads<xpu, float>(sample("empty.npy"), Shape{0}, {});
    check_loads<xpu, float>(sample("empty_middle.npy"), Shape{2, 0, 3}, {});
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(numpy_files_of_every_type_load, xpu, Devices) {
  check_loads<xpu, float16>(sample("float16.npy"), Shape{6},
                            {1, -0.5, 65504, 5.960464477539063e-08, kInf, kNan});
  const auto reals = load_npy<xpu, 1, double>(sample("float64.npy"));
  check_holds(reals, Shape{6}, {0.1, 0, 1e308, 5e-324, -kInf, kNan});
  check_same(bytes_of(reals).substr(8, 8), bytes({-0.0}));
  check_loads<xpu, int8_t>(sample("int8.npy"), Shape{4}, {-128, -1, 0, 127});
  check_loads<xpu, uint8_t>(sample("uint8.npy"), Shape{2, 2}, {0, 1, 128, 255});
  check_loads<xpu, int32_t>(sample("int32.npy"), Shape{3}, {-2147483648.0, 0, 2147483647});
  check_same(bytes_of(load_npy<xpu, 1, int64_t>(sample("int64.npy"))),
             bytes<int64_t>({INT64_MIN, 9007199254740993, INT64_MAX}));
  check_loads<xpu, bool>(sample("bool.npy"), Shape{2, 3}, {1, 0, 1, 0, 0, 1});
}

BOOST_AUTO_TEST_CASE(files_that_no_tensor_can_hold_are_refused_with_the_cause) {
  check_npy_refused(sample("complex.npy"), "complex numbers (\"<c8\")");
  check_npy_refused(sample("structured.npy"), "record type");
  check_npy_refused(sample("string.npy"), "text (\"<U5\")");
  check_npy_refused(sample("object.npy"), "pickled Python objects");
  check_npy_refused(sample("datetime.npy"), "dates (\"<M8[D]\")");
  check_npy_refused(sample("archive.npz"), "zip archive");
  check_npy_refused(sample("from_torch.safetensors"), "not a .npy file");
  check_npy_refused(sample("float32.npy"), "shape (2, 3) is not of rank 1");
  check_npy_refused(sample("absent.npy"), "No such file");
}

BOOST_AUTO_TEST_CASE(another_type_is_converted_if_it_only_rounds) {
  const Folder folder;
  const auto pair = [&](const char* type, const std::string& data) {
    return folder.file_with(npy_array(type, "(2,)", data));
  };
  const Shape two{2};
  check_loads<cpu, float>(pair("<f8", bytes({0.1, 5e-324})), two, {0.1F, 0});
  check_loads<cpu, float>(pair("<f8", bytes({-kInf, kNan})), two, {-kInf, kNan});
  check_loads<cpu, float>(sample("int64.npy"), Shape{3}, {-0x1p63, 0x1p53, 0x1p63});
  check_loads<cpu, int32_t>(pair("<i8", bytes<int64_t>({INT32_MIN, INT32_MAX})), two,
                            {INT32_MIN, INT32_MAX});
  check_loads<cpu, uint8_t>(pair("<f4", bytes({-0.0F, 255.0F})), two, {0, 255});
  check_loads<cpu, int32_t>(pair(">i2", "\xFF\xFE\x01\x02"), two, {-2, 258});
  check_loads<cpu, int32_t>(pair("<u2", "\xFE\xFF\x02\x01"), two, {65534, 258});
  check_loads<cpu, double>(pair("<u4", bytes({1U, ~0U})), two, {1, 4294967295});
  check_loads<cpu, float>(pair(">f8", "\x40\4\0\0\0\0\0\0\xBF\xF0\0\0\0\0\0\0"s), two, {2.5, -1});
  check_same(bytes_of(load_npy<cpu, 1, int64_t>(pair("<u8", bytes<int64_t>({1, INT64_MAX})))),
             bytes<int64_t>({1, INT64_MAX}));
  // Through the nearest float, the first would become a tie and the second would overflow.
  check_loads<cpu, float16>(pair("<f8", bytes({1 + 0x1p-11 + 0x1p-40, 65519.9999})), two,
                            {1 + 0x1p-10, 65504});

  check_npy_refused(sample("float64.npy"), "element 2 is 1e+308, which float cannot hold");
  check_npy_refused<float16>(pair("<f4", bytes({0.0F, 65520.0F})), "element 1 is 65520");
  check_npy_refused<int32_t>(sample("int64.npy"), "element 0 is -9223372036854775808");
  check_npy_refused<int32_t>(pair("<i8", bytes<int64_t>({0, 2147483648})), "is 2147483648");
  check_npy_refused<int32_t>(pair("<f4", bytes({1.0F, 2.5F})), "element 1 is 2.5");
  check_npy_refused<int32_t>(pair("<f8", bytes({1.0, kNan})), "element 1 is nan");
  check_npy_refused<int64_t>(pair("<f8", bytes({-0x1p63, 0x1p63})), "element 1 is 9.22");
  check_npy_refused<int64_t>(pair("<u8", bytes({0ULL, 1ULL << 63})), "is 9223372036854775808");
  check_npy_refused<uint8_t>(sample("int8.npy"), "element 0 is -128");
  check_npy_refused<bool>(pair("|u1", "\1\2"), "element 1 is 2");

  const Override<index_t> pieces(detail::file_piece_bytes, 1000);
  const std::string late = npy_array("|u1", "(1601,)", std::string(1600, '\1') + "\x80");
  check_npy_refused<int8_t>(folder.file_with(late), "element 1600 is 128");
}

BOOST_AUTO_TEST_CASE(wide_unsigned_and_16_bit_integers_load_and_save) {
  const Folder folder;
  const auto pair = [&](const char* type, const std::string& data) {
    return folder.file_with(npy_array(type, "(2,)", data));
  };
  const auto check_kept = [&]<class T>(const char* type, T least, T most) {
    const std::string data = bytes({least, most});
    const auto loaded = load_npy<cpu, 1, T>(pair(type, data));
    check_same(bytes_of(loaded), data);
    save_npy(folder / "saved", loaded);
    const std::string saved = read_file(folder / "saved");
    BOOST_TEST((saved.ends_with(data) && saved.find(type) != saved.npos));
  };
  check_kept("<i2", std::int16_t{INT16_MIN}, std::int16_t{INT16_MAX});
  check_kept("<u2", std::uint16_t{1}, std::uint16_t{UINT16_MAX});
  check_kept("<u4", 1U, UINT32_MAX);
  check_kept("<u8", std::uint64_t{1}, UINT64_MAX);
  const std::string large = bytes<int64_t>({0, INT64_MAX});
  check_same(bytes_of(load_npy<cpu, 1, std::uint64_t>(pair("<i8", large))), large);
  check_npy_refused<std::uint64_t>(sample("int64.npy"), "element 0 is -9223372036854775808");
  check_npy_refused<std::uint64_t>(pair("<f8", bytes({0x1p63, 0x1p64})), "element 1 is 1.84");
  check_npy_refused<std::int16_t>(pair("<u2", "\xFF\x7F\0\x80"s), "element 1 is 32768");
}

BOOST_AUTO_TEST_CASE(npy_headers_of_other_writers_load) {
  const Folder folder;
  const std::string data = bytes({1.0F, 2.0F});
  for (const char* dictionary :
       {R"({"shape":(2,),"fortran_order":True,"descr":"=f4"})",
        " { 'descr' : 'f4' ,\t'fortran_order' : False ,\r\n'shape' : ( 2L , ) , } \n"}) {
    check_loads<cpu, float>(folder.file_with(npy_file(dictionary, data)), Shape{2}, {1, 2});
  }
  const std::string two_arrays = npy_array("<f4", "(2,)", data) + npy_array("|u1", "()", "x");
  check_loads<cpu, float>(folder.file_with(two_arrays), Shape{2}, {1, 2});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(saved_npy_files_have_numpys_bytes, xpu, Devices) {
  const Folder folder;
  const auto saved = [&](const auto& source) {
    save_npy(folder / "a", source);
    return read_file(folder / "a");
  };
  const auto numpys = [](const char* name) { return read_file(sample(name)); };
  for (const index_t piece_bytes : {8, 4096}) {
    const Override pieces(detail::file_piece_bytes, piece_bytes);
    const auto a = counting_tensor<xpu>(Shape{4, 6});
    check_same(saved(a.slice(0, 3, 0, -2).slice(1, 1, 6, 2)), numpys("strided_view.npy"));
    check_same(saved(counting_tensor<xpu>(Shape{2, 3}, 1) - 1), numpys("float32.npy"));
    check_same(saved(counting_tensor<xpu, bfloat16>(Shape{2, 3})), numpys("float32.npy"));
    check_same(saved(tensor_of<xpu, bool>(Shape{3, 2}, {1, 0, 0, 0, 1, 1}).transpose()),
               numpys("bool.npy"));
  }
  check_loads<xpu, bfloat16>(sample("float32.npy"), Shape{2, 3}, counting(6));
  check_same(saved(vector_of<xpu, int8_t>({-128, -1, 0, 127})), numpys("int8.npy"));
  check_same(saved(tensor_of<xpu, double>(Shape{}, {2.5})), numpys("rank0.npy"));
  check_same(saved(TensorContainer<xpu, 3>(Shape{2, 0, 3})), numpys("empty_middle.npy"));
  BOOST_CHECK_THROW(saved(TensorContainer<xpu, 3>()), ShapeError);
  BOOST_TEST((folder.names() == Names{"a"}));
}

BOOST_AUTO_TEST_CASE(a_lying_npy_header_is_refused_before_any_allocation) {
  const Folder folder;
  const std::string data(8, '\0');
  std::string many_axes = "(";
  for (int axis = 0; axis < 65; ++axis) many_axes += "1,";
  const BadFile cases[] = {
      {npy_array("<f4", "(100000000000,)", data), "truncated"},
      {npy_array("<f4", "(1,)", data), "too long"},
      {npy_array("<f4", "(4611686018427387906,)", data), "too many elements"},
      {npy_array("<f4", "(4294967296, 4294967296)", ""), "too many elements"},
      {npy_array("<f4", "(0, 4294967296, 4294967296)", ""), "too many elements"},
      {npy_array("<f4", "(0, 184467440737051615)", ""), "too many elements"},
      {npy_array("<f4", "(18446744073709551618,)", data), "too large"},
      {npy_array("<f4", "(-2,)", data), "whole number"},
      {npy_array("<f4", "(2)", data), "malformed"},
      {npy_array("<f4", "(2.0,)", data), "malformed"},
      {npy_array("<f4", std::string(60000, '('), data), "malformed"},
      {npy_array("<f4", many_axes + ")", data), "no more axes"},
      {npy_array("<f4", "(2,), 'shape': (2,)", data), "repeated"},
      {npy_array("<f4", "(2,)} {", data), "nothing more"},
      {npy_array("<f16", "(2,)", data), "unknown type"},
      {npy_array("<", "(4,)", data), "unknown type"},
      {npy_file("{'descr': '<f4', 'shape': (2,)}", data), "lacks"},
      {npy_file("{'fortran_order': 0}", data), "True or False"},
      {npy_file("{'descr", data), "malformed"},
      {"\x93NUMPY\2\0\xFF\xFF\xFF\xFF{}"s, "over the limit"},
      {"\x93NUMPY\4\0\2\0\0\0{}"s, "version 4.0"}};
  for (const BadFile& bad : cases) {
    const auto load = [&] { check_npy_refused(folder.file_with(bad.bytes), bad.cause); };
    BOOST_TEST(activity_of(load).allocations == 0);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_save_waits_for_its_tensors_stream, xpu, Devices) {
  const Folder folder;
  const Stream<xpu> stream;
  const StreamScope scope(stream);
  const auto source = counting_tensor<xpu>(Shape{2, 3}, 1);
  TensorContainer<xpu, 2> result(Shape{2, 3});
  result = source - 1;
  save_npy(folder / "a", result);
  check_same(read_file(folder / "a"), read_file(sample("float32.npy")));
}

BOOST_AUTO_TEST_CASE(npy_errors_name_the_callers_line) {
  float x = 0;
  BOOST_CHECK_EXCEPTION((void(load_npy<cpu, 1>(""))), IoError, names_this_line());
  BOOST_CHECK_EXCEPTION(save_npy("", repeated(x, 1)), IoError, names_this_line());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(any_bool_byte_but_zero_becomes_one, xpu, Devices) {
  const Folder folder;
  const std::string path = folder.file_with(npy_array("|b1", "(3,)", "\2\0\xFF"s));
  check_same(bytes_of(load_npy<xpu, 1, bool>(path)), "\1\0\1"s);
  check_loads<xpu, float>(path, Shape{3}, {1, 0, 1});
}

BOOST_AUTO_TEST_CASE(a_file_cut_at_any_length_is_refused) {
  const Folder folder;
  for (const char* name : {"big_float32.npy", "version2.npy"}) {
    const std::string whole = read_file(sample(name));
    for (std::size_t length = 0; length < whole.size(); ++length) {
      check_npy_refused(folder.file_with(whole.substr(0, length)), "truncated");
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
