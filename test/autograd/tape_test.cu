// Variables, tapes and `vjp`: what they keep, what they free, and what they refuse.
#include <memory>
#include <thread>

#include "autograd/support.hpp"

BOOST_AUTO_TEST_SUITE(tapes)

BOOST_AUTO_TEST_CASE_TEMPLATE(backward_replaces_or_adds_to_the_listed_gradients, xpu, Devices) {
  const auto a = variable_of<xpu, float>({1, 2});
  const auto b = variable_of<xpu, float>({3, 4});
  const auto frozen = variable_of<xpu, float>({5, 6});
  Tape tape;
  tape.backward(sum(a * b), a, b);
  const float* const memory = b.grad().data();
  CHECK_VALUES(b.grad(), {1, 2});
  tape.backward(sum(a * frozen), a, b, a);
  CHECK_VALUES(a.grad(), {5, 6});
  CHECK_VALUES(b.grad(), {0, 0});
  tape.backward(sum(a * b), a, b, a, {.accumulate = true});
  CHECK_VALUES(a.grad(), {8, 10});
  CHECK_VALUES(b.grad(), {1, 2});
  BOOST_TEST(b.grad().data() == memory);
  BOOST_CHECK_EXCEPTION((void)frozen.grad(), Error, mentions("list it in backward"));

  const Variable<xpu, 1> inner = a * b;
  tape.backward(sum(inner * frozen), inner, a, b, a, b, a, b, a, b);
  CHECK_VALUES(inner.grad(), {5, 6});
  CHECK_VALUES(a.grad(), {15, 24});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_compound_assignment_is_recorded, xpu, Devices) {
  const auto a = variable_of<xpu, float>({7, -5});
  const auto b = variable_of<xpu, float>({2, 3});
  Tape tape;
  Variable<xpu, 1> rest = a;
  rest %= b;
  CHECK_VALUES(rest.value(), {1, -2});
  tape.backward(sum(rest), a, b);
  CHECK_VALUES(a.grad(), {1, 1});
  CHECK_VALUES(b.grad(), {-3, 1});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_variable_is_a_handle, xpu, Devices) {
  auto a = variable_of<xpu, float>({1, 2});
  const Variable same = a;
  const Variable apart = +a;
  a.value() *= 2;
  CHECK_VALUES(same.value(), {2, 4});
  CHECK_VALUES(apart.value(), {1, 2});
  Tape tape;
  const Variable reshaped = a.reshape(Shape{2});
  BOOST_TEST(reshaped.value().data() != a.value().data());
  a = a * same;
  CHECK_VALUES(same.value(), {2, 4});
  BOOST_TEST((a[-1] * 2).item() == 32);
  tape.backward(sum(a * detach(a)), same);
  CHECK_VALUES(same.grad(), {16, 128});

  Variable<xpu, 1> unset;
  BOOST_CHECK_EXCEPTION((void)unset.value(), ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION(a = a * unset, ShapeError, mentions("no shape or values"));
  BOOST_CHECK_EXCEPTION(a = a * vector_of<xpu>({1, 2, 3}), ShapeError, names_this_line());
  CHECK_VALUES(a.value(), {4, 16});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(plain_tensors_may_change_or_die_before_backward, xpu, Devices) {
  const auto w = variable_of<xpu, float>({1, 2, 3});
  Tape tape;
  Variable<xpu, 0> loss;
  {
    auto x = vector_of<xpu>({4, 5, 6});
    auto picks = vector_of<xpu, std::int32_t>({2, 2, 0});
    loss = sum(w * x) + dot(w, x) + sum(take(w, picks)) + sum(w * take(x, picks));
    x = 0;
    picks = 1;
  }
  tape.backward(loss, w);
  CHECK_VALUES(w.grad(), {15, 16, 18});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_overwritten_saved_value_names_both_lines, xpu, Devices) {
  const auto a = variable_of<xpu, float>({1, 2});
  const auto b = variable_of<xpu, float>({3, 4});
  const auto picks = vector_of<xpu, std::int32_t>({1});
  const auto host = vector_of<cpu>({7, 8});
  const auto other = vector_of<xpu>({7, 8});
  const Tensor<xpu, 1> view = b.value();
  const auto check = [&](const auto& write, const std::string& written_at) {
    Tape tape;
    const Variable<xpu, 0> loss = sum(a * b);
    const std::string saved_at = line_here(-1);
    write();
    const auto names_both = mentions(saved_at + " saved was overwritten at " + written_at);
    BOOST_CHECK_EXCEPTION(tape.backward(loss, a), Error, names_both);
  };
  check([&] { b.value() *= 2; }, line_here());
  check([&] { view.slice(0, 1, 2) = 0; }, line_here());
  check([&] { take(view, picks) = 5; }, line_here());
  check([&] { copy(view, host); }, line_here());
  check([&] { b.value() = cumsum(other, 0); }, line_here());

  // A sum saves neither operand.
  Tape tape;
  const Variable<xpu, 0> loss = sum(a + b);
  b.value() *= 2;
  tape.backward(loss, a);
  CHECK_VALUES(a.grad(), {1, 1});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(misuse_of_a_tape_is_an_error, xpu, Devices) {
  auto a = variable_of<xpu, float>({1, 2});
  const Variable<xpu, 0> too_early = sum(a * a);
  Tape tape;
  BOOST_CHECK_EXCEPTION(tape.backward(too_early, a), Error, names_this_line());
  BOOST_CHECK_EXCEPTION(tape.backward(too_early, a), Error, mentions("has not recorded the loss"));
  const Variable<xpu, 1> h = a * a;
  const Variable<xpu, 0> loss = sum(h * a);
  const Variable<xpu, 0> unrelated = sum(a + a);
  tape.backward(loss, a);
  BOOST_CHECK_EXCEPTION(tape.backward(loss, a), Error, mentions(line_here(-1) + " has freed"));
  BOOST_CHECK_EXCEPTION(tape.backward(sum(h * h), a), Error, mentions("or detach it"));
  CHECK_VALUES(a.grad(), {3, 12});
  tape.backward(unrelated, a);
  CHECK_VALUES(a.grad(), {2, 2});

  {
    const Parameters<xpu> parameters{{"weights", a}};
    BOOST_CHECK_EXCEPTION(a = a * a, Error, mentions("\"weights\" is listed in Parameters"));
    BOOST_CHECK_EXCEPTION(a -= a.grad(), Error, mentions("value()"));
    BOOST_CHECK_EXCEPTION(a = h, Error, names_this_line());
    Variable<xpu, 1> state = a;
    BOOST_CHECK_NO_THROW(state = state * a);
    BOOST_CHECK_EXCEPTION((Parameters<xpu>{{"a", a}, {"a", h}}), Error, mentions("given twice"));
    BOOST_CHECK_EXCEPTION((Parameters<xpu>{{"a", a}, {"b", a}}), Error, mentions("one variable"));
  }
  BOOST_CHECK_NO_THROW(a = h);

  const auto wrong =
      custom_gradient([](const auto& x) { return x * x; },
                      [](const auto& dy, const auto& /*x*/) { return dy.slice(0, 0, 1); });
  const auto fresh = variable_of<xpu, float>({1, 2});
  BOOST_CHECK_EXCEPTION(tape.backward(sum(wrong(fresh)), fresh), ShapeError,
                        mentions("a rule gave"));
}

BOOST_AUTO_TEST_CASE(the_latest_tape_of_each_thread_records) {
  const auto a = variable_of<cpu, float>({1, 2});
  auto outer = std::make_unique<Tape>();
  const Variable<cpu, 1> h = a * a;
  Tape inner;
  const Variable<cpu, 0> loss = sum(h * a);
  BOOST_CHECK_THROW(outer->backward(loss, a), Error);
  outer.reset();
  Variable<cpu, 0> elsewhere;
  std::thread([&] { elsewhere = sum(a * a); }).join();
  BOOST_CHECK_THROW(inner.backward(elsewhere, a), Error);
  // What another tape has recorded is a constant to this one.
  inner.backward(loss, a);
  CHECK_VALUES(a.grad(), {1, 4});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_tape_holds_only_what_is_still_to_be_read, xpu, Devices) {
  constexpr index_t kBytes = 4096;
  const Variable<xpu, 1> w = broadcast_to(1.0F, Shape{kBytes / 4});
  const Parameters<xpu> parameters{{"w", w}};
  const index_t before = memory_stats<xpu>().in_use;
  const auto tensors_held = [&] { return (memory_stats<xpu>().in_use - before) / kBytes; };
  index_t at_the_end = -1;
  const auto watch = custom_gradient([](const auto& x) { return +x; },
                                     [&](const auto& dy, const auto& /*x*/) {
                                       at_the_end = tensors_held();
                                       return +dy;
                                     });
  Tape tape;
  Variable<xpu, 1> h = watch(w);
  for (int layer = 0; layer < 10; ++layer) h = h + w;
  BOOST_TEST(tensors_held() == 1);
  for (int layer = 0; layer < 10; ++layer) h = h * w;
  BOOST_TEST(tensors_held() == 11);
  const Variable<xpu, 0> loss = sum(h + w);
  (void)Variable<xpu, 1>(h * h);
  h = w;
  tape.backward(loss, parameters);
  // `dy`, and what the statement that nobody reads has saved.
  BOOST_TEST(at_the_end == 2);
  BOOST_TEST(tensors_held() == 0);
  CHECK_VALUES(w.grad().slice(0, 0, 1), {122});
}

BOOST_AUTO_TEST_CASE(a_tape_of_100000_statements_needs_no_deep_stack) {
  const auto w = variable_of<cpu, float>({1, -1});
  TensorContainer<cpu, 1> input(Shape{2}, 0);
  for (const bool runs_backward : {true, false}) {
    Tape tape;
    Variable<cpu, 1> h = w;
    for (int step = 0; step < 100000; ++step) {
      input = 0;
      h = h * w;
    }
    if (runs_backward) tape.backward(sum(h + w), w);
  }
  CHECK_VALUES(w.grad(), {100002, 100002});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(vjp_takes_any_layout_of_inputs_and_destinations, xpu, Devices) {
  const auto product = [](const auto& a, const auto& b) { return a * b; };
  const auto x = counting_tensor<xpu>(Shape{2, 3});
  const auto row = vector_of<xpu>({1, 10});
  auto dy = counting_tensor<xpu>(Shape{3, 2}, 1);
  TensorContainer<xpu, 2> dx(Shape{2, 3});
  TensorContainer<xpu, 1> drow;
  tie(dx.transpose(), drow) = vjp(product, dy, x.transpose(), row);
  CHECK_VALUES(dx, {1, 3, 5, 20, 40, 60});
  CHECK_VALUES(drow, {13, 52});
  tie(dy, drow) = vjp(product, dy, x.transpose(), row * 1);
  CHECK_VALUES(dy, {1, 20, 3, 40, 5, 60});
  CHECK_VALUES(drow, {13, 52});

  const auto first_alone = [](const auto& a, const auto& /*b*/) {
    return reshape(a, Shape{6}) * arange(6);
  };
  tie(dy, drow) = vjp(first_alone, 1, x.transpose(), row);
  CHECK_VALUES(dy, {0, 1, 2, 3, 4, 5});
  CHECK_VALUES(drow, {0, 0});
  BOOST_CHECK_EXCEPTION(tie(dx, drow) = vjp(product, dy, x.transpose(), row), ShapeError,
                        names_this_line());
  BOOST_CHECK_EXCEPTION(tie(dy, drow) = vjp(product, x, x.transpose(), row), ShapeError,
                        mentions("dy (2, 3)"));

  // A destination that the function reads is written last.
  auto square_matrix = counting_tensor<xpu>(Shape{2, 2});
  const auto ones = eval(square_matrix * 0 + 1);
  const auto both_sides = [&](const auto& a) {
    return dot(a, square_matrix) + dot(square_matrix, a);
  };
  tie(square_matrix) = vjp(both_sides, ones, ones);
  CHECK_VALUES(square_matrix, {3, 7, 5, 9});

  // The product itself is not computed.
  const auto matrix_product = [](const auto& a, const auto& b) { return dot(a, b); };
  const auto weights = vector_of<xpu>({1, 2, 3});
  const auto counted = activity_of([&] { tie(drow, dx) = vjp(matrix_product, weights, row, x); });
  BOOST_TEST(counted.allocations <= 1);
  CHECK_VALUES(drow, {8, 26});
  CHECK_VALUES(dx, {1, 2, 3, 10, 20, 30});
}

BOOST_AUTO_TEST_SUITE_END()
