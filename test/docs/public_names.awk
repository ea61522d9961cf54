# Prints the public names of the given headers: "name name" for one in namespace gnomon, a macro or
# an environment variable, and "owner name" for a member or an enumerator. It relies on the layout
# that clang-format gives. Operators are left out.

function report(name) {
  if (name == "" || name == "requires" || name ~ /gnomon/) return
  print (depth > 0 && owner[depth] != "" ? owner[depth] : name), name
}

function last_word(text) {
  sub(/ +$/, "", text)
  return match(text, /[A-Za-z_][A-Za-z0-9_]*$/) ? substr(text, RSTART) : ""
}

function open_scope(name, is_public) {
  owner[++depth] = name
  shown[depth] = is_public
}

# `text` is a declaration up to its `{` or `;`, with nothing left inside parentheses.
function declaration(text, ending,    name, is_class) {
  if (text ~ /^ *(inline )?namespace /) {
    if (ending == "{" && text !~ /detail/ &&
        (depth > 0 || text ~ /namespace gnomon/)) {
      open_scope("", 1)
      return
    }
    text = ""
  }
  if (depth == 0 || !shown[depth] || text ~ /operator|^ *,|static_assert|~/) text = ""
  gsub(/GNOMON_[A-Z_]+ /, "", text)
  while (gsub(/<[^<>]*>/, "", text)) {}
  gsub(/(requires|decltype|__attribute__) ?\(\)|\[[^]]*\]+/, "", text)
  if (text ~ /friend/ && text !~ /\(/ || text ~ /using [A-Za-z_]*::/) text = ""
  if (match(text, /(enum class|enum|class|struct) [A-Za-z0-9_]+/) && text !~ /\(/) {
    is_class = substr(text, RSTART, 5) == "class"
    in_enum = ending == "{" && substr(text, RSTART, 4) == "enum"
    name = last_word(substr(text, RSTART, RLENGTH))
    report(name)
    if (ending == "{") open_scope(owner[depth] != "" ? owner[depth] : name, !is_class)
    return
  }
  sub(/[(=].*/, "", text)
  report(last_word(text))
  if (ending == "{") skipped_braces = 1
}

function scan(letter) {
  if (skipped_braces > 0) {
    skipped_braces += (letter == "{") - (letter == "}")
  } else if (parentheses > 0) {
    parentheses += (letter == "(") - (letter == ")")
  } else if (letter == "(") {
    parentheses = 1
    head = head "()"
  } else if (letter == "{" || letter == ";" || (in_enum && letter ~ /[,}]/)) {
    declaration(head, letter)
    head = ""
    if (letter == "}") { in_enum = 0; --depth }
  } else if (letter == "}") {
    --depth
  } else {
    head = head letter
  }
}

FNR == 1 { depth = parentheses = skipped_braces = 0; head = "" }

{
  line = $0
  while (match(line, /"GNOMON_[A-Z_]+"|defined\(GNOMON_[A-Z_]+|#define (GNOMON|CUDA)_[A-Z_]+/)) {
    name = substr(line, RSTART, RLENGTH)
    line = substr(line, RSTART + RLENGTH)
    gsub(/"/, "", name)
    if (name !~ /GNOMON_DETAIL_/) print last_word(name), last_word(name)
  }
}

continued || /^#/ { continued = /\\$/; next }

# These macros define the function that their first argument names, and `_OF_SHAPE` a second.
/^GNOMON_DETAIL_(FUNCTION[A-Z_]*|REDUCTION|INFIX)\(/ {
  split($0, words, /[(,)] */)
  if (!skipped_braces && depth > 0) report(last_word(words[2]))
  if ($0 ~ /_OF_SHAPE/) report(words[3])
  in_macro = 1
}

in_macro {
  macro_depth += gsub(/\(/, "") - gsub(/\)/, "")
  in_macro = macro_depth > 0
  next
}

/^ *(public|protected|private):/ {
  if (!skipped_braces) shown[depth] = /public/
  next
}

{
  line = $0
  gsub(/'([^'\\]|\\.)'|"([^"\\]|\\.)*"/, "", line)
  sub(/\/\/.*/, "", line)
  gsub(/\/\*[^*]*\*\//, "", line)
  if (skipped_braces > 0 && line !~ /[{}]/) next
  for (i = 1; i <= length(line); ++i) scan(substr(line, i, 1))
  head = head " "
}
