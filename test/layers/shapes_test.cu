// conv and attention against plain loops, in shapes that reach each block, section and edge.
#include <gnomon/autograd.hpp>
#include <gnomon/layers.hpp>

#include "support/random.hpp"

using namespace gnomon;
using namespace support;

namespace plain_layers {

template <class xpu, int N>
Variable<xpu, N> variable_of(const Plain<N>& plain) {
  return tensor_of<xpu>(plain.shape, plain.values);
}

struct PlainConv {
  Plain<5> x;
  Plain<5> w;
  ConvOptions options;
  Shape<5> result;

  /// Calls `term(y's position, x's, w's)` for each product.
  template <class Term>
  void for_each_term(const Term& term) const {
    for_each_position(result, [&](const Shape<5>& at) {
      for_each_position(
          Shape{1, w.shape[1], w.shape[2], w.shape[3], w.shape[4]}, [&](Shape<5> tap) {
            tap[0] = at[1];
            Shape<5> source{at[0], at[1] / (result[1] / options.groups) * w.shape[1] + tap[1], 0, 0,
                            0};
            for (int k = 0; k < 3; ++k) {
              source[2 + k] = at[2 + k] * options.stride.values[k] +
                              tap[2 + k] * options.dilation.values[k] - options.pad.values[k];
              if (source[2 + k] < 0 || source[2 + k] >= x.shape[2 + k]) return;
            }
            term(at, source, tap);
          });
    });
  }
};

inline PlainConv drawn_conv(Dice& dice, index_t most_terms) {
  while (true) {
    ConvOptions options{{1, 1, 1}, {0, 0, 0}, {1, 1, 1}, dice.one_in(2) ? 1 : 1 + dice.below(3)};
    const auto some = [&] { return 1 + dice.below(dice.one_in(3) ? 70 : 7); };
    Shape<5> w{options.groups * some(), some(), 1, 1, 1};
    Shape<5> x{1 + dice.below(3), options.groups * w[1], 1, 1, 1};
    Shape<5> y{x[0], w[0], 1, 1, 1};
    for (int k = dice.axis(3); k < 3; ++k) {
      w[2 + k] = 1 + dice.below(4);
      const index_t stride = options.stride.values[k] = dice.one_in(2) ? 1 : 1 + dice.below(4);
      const index_t dilation = options.dilation.values[k] = dice.one_in(4) ? 1 + dice.below(4) : 1;
      const index_t pad = options.pad.values[k] = dice.below(dice.one_in(6) ? 12 : 2);
      const index_t span = (w[2 + k] - 1) * dilation + 1;
      x[2 + k] = std::max<index_t>(span - 2 * pad, 1) + dice.below(dice.one_in(3) ? 600 : 20);
      y[2 + k] = (x[2 + k] + 2 * pad - span) / stride + 1;
    }
    if (y.size() * (w.size() / w[0]) + x.size() <= most_terms)
      return {dice.plain(x), dice.plain(w), options, y};
  }
}

struct PlainAttention {
  Plain<4> y;
  Plain<4> dq;
  Plain<4> dk;
  Plain<4> dv;

  PlainAttention(const Plain<4>& q, const Plain<4>& k, const Plain<4>& v, const Plain<4>& mask,
                 const Plain<4>& dy, const AttentionOptions& options)
      : y{dy.shape}, dq{q.shape}, dk{k.shape}, dv{v.shape} {
    const double scale = options.scale.value_or(0);
    for_each_position(Shape{q.shape[0], q.shape[1], q.shape[2]}, [&](const Shape<3>& at) {
      const auto query = [&](index_t d) { return Shape{at[0], at[1], at[2], d}; };
      const auto key = [&](index_t j, index_t d) {
        return Shape{at[0], at[1] / (q.shape[1] / k.shape[1]), j, d};
      };
      Plain<1> p{Shape{k.shape[2]}};
      Plain<1> dp = p;
      double total = 0;
      for (index_t j = 0; j < k.shape[2]; ++j) {
        if (mask[query(j)] == 0 || (options.causal && j > at[2] + options.offset)) continue;
        double score = 0;
        for (index_t d = 0; d < q.shape[3]; ++d) score += q[query(d)] * k[key(j, d)];
        total += p[{j}] = std::exp(score * scale);
      }
      double expected = 0;
      for (index_t j = 0; j < k.shape[2] && total > 0; ++j) {
        p[{j}] /= total;
        for (index_t d = 0; d < v.shape[3]; ++d) {
          y[query(d)] += p[{j}] * v[key(j, d)];
          dv[key(j, d)] += p[{j}] * dy[query(d)];
          dp[{j}] += dy[query(d)] * v[key(j, d)];
        }
        expected += p[{j}] * dp[{j}];
      }
      for_each_position(Shape{k.shape[2], k.shape[3]}, [&](const Shape<2>& each) {
        const double slope = p[{each[0]}] * (dp[{each[0]}] - expected) * scale;
        dq[query(each[1])] += slope * k[key(each[0], each[1])];
        dk[key(each[0], each[1])] += slope * q[query(each[1])];
      });
    });
  }
};

/// The simulator is a thousand times slower.
template <class xpu>
constexpr index_t kEffort = std::is_same_v<xpu, cpu> ? 10 : 1;

}  // namespace plain_layers

using namespace plain_layers;

BOOST_AUTO_TEST_SUITE(layer_shapes)

BOOST_AUTO_TEST_CASE_TEMPLATE(conv_matches_plain_loops, xpu, Devices) {
  for_seeds(12 * kEffort<xpu>, [&](Dice& dice) {
    const PlainConv given = drawn_conv(dice, 15'000 * kEffort<xpu>);
    const Plain<5> dy = dice.plain(given.result);
    Plain<5> y{given.result};
    Plain<5> dx{given.x.shape};
    Plain<5> dw{given.w.shape};
    given.for_each_term([&](const Shape<5>& at, const Shape<5>& source, const Shape<5>& tap) {
      y[at] += given.x[source] * given.w[tap];
      dx[source] += dy[at] * given.w[tap];
      dw[tap] += dy[at] * given.x[source];
    });
    const auto target = dice.strided<xpu>(dy);
    target.view =
        conv(dice.strided<xpu>(given.x).view, dice.strided<xpu>(given.w).view, given.options);
    BOOST_TEST(difference(target.read(), y.values) == "");
    const auto x = variable_of<xpu>(given.x);
    const auto w = variable_of<xpu>(given.w);
    Tape tape;
    const Variable<xpu, 5> recorded = conv(x, w, given.options);
    tape.backward(sum(recorded * tensor_of<xpu>(dy.shape, dy.values)), x, w);
    CHECK_VALUES(x.grad(), dx.values);
    CHECK_VALUES(w.grad(), dw.values);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(attention_matches_plain_loops, xpu, Devices) {
  for_seeds(4 * kEffort<xpu>, [&](Dice& dice) {
    Shape<4> of_q;
    Shape<4> of_k;
    do {
      of_k = {1 + dice.below(2), 1 + dice.below(2), 1 + dice.below(dice.one_in(2) ? 220 : 20),
              1 + dice.below(20)};
      of_q = {of_k[0], of_k[1] * (1 + dice.below(3)), 1 + dice.below(dice.one_in(2) ? 100 : 3),
              of_k[3]};
    } while (of_q.size() * of_k[2] > 20'000 * kEffort<xpu>);
    const index_t features = 1 + dice.below(20);
    const Plain<4> plain[] = {dice.plain(of_q), dice.plain(of_k),
                              dice.plain(Shape{of_k[0], of_k[1], of_k[2], features})};
    const Plain<4> dy = dice.plain(Shape{of_q[0], of_q[1], of_q[2], features});
    const Plain<4> sees = dice.indices(
        Shape{of_q[0], dice.one_in(3) ? of_q[1] : 1, dice.one_in(3) ? of_q[2] : 1, of_k[2]}, 4);
    const bool causal = dice.one_in(2);
    const AttentionOptions options{causal, causal ? dice.below(of_k[2]) : 0, 0.125};
    const PlainAttention wanted(plain[0], plain[1], plain[2], sees, dy, options);
    const auto mask = tensor_of<xpu, bool>(sees.shape, sees.values);
    const auto y = dice.strided<xpu>(dy);
    y.view = attention(dice.strided<xpu>(plain[0]).view, dice.strided<xpu, bfloat16>(plain[1]).view,
                       dice.strided<xpu, bfloat16>(plain[2]).view, mask, options);
    BOOST_TEST(difference(y.read(), wanted.y.values, 1e-5, 1e-5) == "");
    const auto q = variable_of<xpu>(plain[0]);
    const auto k = variable_of<xpu>(plain[1]);
    const auto v = variable_of<xpu>(plain[2]);
    Tape tape;
    const Variable<xpu, 4> recorded = attention(q, k, v, mask, options);
    tape.backward(sum(recorded * tensor_of<xpu>(dy.shape, dy.values)), q, k, v);
    CHECK_VALUES(q.grad(), wanted.dq.values, 1e-4, 1e-4);
    CHECK_VALUES(k.grad(), wanted.dk.values, 1e-4, 1e-4);
    CHECK_VALUES(v.grad(), wanted.dv.values, 1e-4, 1e-4);
  });
}

BOOST_AUTO_TEST_SUITE_END()
