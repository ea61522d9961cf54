// A dot chart: a line for each job, and a dot for each size on a logarithmic axis.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <stdexcept>

#include "report.hpp"

namespace bench {
namespace {

constexpr int kLeft = 160;
constexpr int kRight = 730;
constexpr int kTop = 70;
constexpr int kLine = 18;
constexpr const char* kColours[] = {"#0072b2", "#d55e00", "#009e73"};

void text(std::ostream& svg, double x, double y, const char* anchor, const auto& words) {
  svg << "<text x='" << x << "' y='" << y + 4 << "' text-anchor='" << anchor << "'>" << words
      << "</text>\n";
}

void line(std::ostream& svg, double x1, double y1, double x2, double y2, const char* colour) {
  svg << "<line x1='" << x1 << "' y1='" << y1 << "' x2='" << x2 << "' y2='" << y2 << "' stroke='"
      << colour << "'/>\n";
}

void dot(std::ostream& svg, double x, double y, const char* colour) {
  svg << "<circle cx='" << x << "' cy='" << y << "' r='4' opacity='0.85' fill='" << colour
      << "'/>\n";
}

}  // namespace

void write_chart(const Results& results, const std::string& path) {
  const auto names = compared_jobs(results, 1);
  const int bottom = kTop + kLine * static_cast<int>(names.size());
  int low = -1;  // The axis runs between these powers of two.
  int high = 1;
  for (const Result& result : results) {
    if (!result.compares() || result.measured.job.threads != 1) continue;
    low = std::min(low, std::ilogb(result.ratio()));
    high = std::max(high, std::ilogb(result.ratio()) + 1);
  }
  const auto place = [&](double ratio) {
    return kLeft + (std::log2(ratio) - low) / (high - low) * (kRight - kLeft);
  };

  std::ofstream svg(path);
  svg.precision(4);
  const int width = kRight + 30;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << width << "' height='" << bottom + 30
      << "' font-family='sans-serif' font-size='12'>\n"
      << "<rect width='100%' height='100%' fill='white'/>\n";
  text(svg, kLeft, 16, "start",
       std::string("The fastest peer's time over gnomon's, one thread, ") + kInstructionSet +
           ". Right of 1, gnomon is faster.");
  for (int power = low; power <= high; ++power) {
    const double ratio = std::exp2(power);
    line(svg, place(ratio), kTop, place(ratio), bottom, power == 0 ? "black" : "#ccc");
    text(svg, place(ratio), kTop - 10, "middle", ratio);
    text(svg, place(ratio), bottom + 12, "middle", ratio);
  }
  for (std::size_t i = 0; i < std::size(kColumns); ++i) {
    const double x = kLeft + 4 + 130 * static_cast<double>(i);
    dot(svg, x, 38, kColours[i]);
    text(svg, x + 10, 38, "start", kColumns[i].title);
  }
  double y = kTop + kLine / 2.0;
  for (const std::string& name : names) {
    text(svg, kLeft - 10, y, "end", name);
    line(svg, kLeft, y, kRight, y, "#eee");
    for (std::size_t i = 0; i < std::size(kColumns); ++i) {
      const Result* result = find(results, name, kColumns[i].size, 1);
      if (result) dot(svg, place(result->ratio()), y, kColours[i]);
    }
    y += kLine;
  }
  svg << "</svg>\n";
  if (!svg.flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace bench
