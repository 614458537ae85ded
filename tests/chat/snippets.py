"""Small templates, each about one corner of Jinja2 or Python, and the variables that they see."""

# ruff: noqa: E501

VARIABLES = {
    "word": " Añ🪚b c\t",
    "numbers": [3, 1, 2],
    "reals": [0.1, 1.0, -0.0, 1e16, 1e15, 1.5e-5, 0.0001, 123456.789, 1.7976931348623157e308],
    "huge": 2**64 - 1,
    "odd": '"it\'s" \\ \0\x1f\x7f\xa0\u2028 é 🪚 <&>\b\f\n\r\t',
    "shop": {"name": "Oak", "items": [1], "size": {"w": 2}, "none": None, "empty": {}, "list": []},
    "boards": [
        {"wood": "oak", "cut": {"mm": 20}, "dry": True},
        {"wood": "Pine", "cut": {"mm": 10}, "dry": False},
        {"wood": "Oak", "cut": {"mm": 20}},
    ],
}

# Each line is a tuple, which prints its values as Python shows them.
EXPRESSIONS = r"""
1, 1_000, 2.50, 1e3, 1E-2, true, False, none, None, 'a' "b", (), (1,), [], [1, [2],], {}, {1: {2: 3}}
'\n\t\\\'\"\a\x41\u00e9\U0001FA9A\101\0\q', "it's", '}}', '%}', '{#', {'a': 1, 'a': 2}
odd, reals, huge, shop, [missing], 5e-324, 1e22, reals[-1] * 2, reals[-1] * -2, reals[-1] * 2 * 0
1 + 2 * 3, (1 + 2) * 3, 2 ** 3 ** 2, 2 ** -1, 7 - 2 - 1, 1 / 2, 4 / 2, true + true, +1, --1, -0.0
7 // 2, -7 // 2, 7 // -2, 7 % 3, -7 % 3, 7 % -3, 6 % -3, 7.5 // 2, -7.5 // 2, -7.5 % 2, 1 // 0.1
'a' + 'b', [1] + [2], (1,) + (2,), 'ab' * 2, 2 * [1], 'a' * -1, 1 ~ none ~ missing ~ [true], 2 * 3 ~ 4
1 == 1.0, true == 1, 1 != '1', [1] == (1,), {'a': 1, 'b': 2} == {'b': 2, 'a': 1}, missing == missing
missing == none, 1 < 2 < 3, 1 < 3 < 2, 'a' < 'é', 'a' <= 'ab', [1, 2] < [1, 3], [1] >= [1, 0], huge > 1
'ñ' in word, '' in word, 2 in numbers, 'name' in shop, 'x' not in shop, 1 in missing, missing in shop
0 or '' or 'x', 1 and [] and 2, not 0, not 1 == 2, not missing, 1 or 1 / 0, 0 and 1 / 0, not {}
1 if 0 else 2 if 0 else 3, 1 if 0, 'a' ~ ('b' if 0), -1 | abs, 'a' + 'b ' | trim + 'c'
numbers[0], numbers[-1], numbers[3], numbers[-4], numbers.1, numbers['a'], numbers[true], [[1, 2]].0.1
word[2], word[-4], word[9], shop.size.w, shop['size']['w'], shop.other, none.x, 1[0], shop[0]
shop.items is callable, shop['items'], shop['keys'] is callable, shop.none, word.name
numbers[1:], numbers[:-1], numbers[::-1], numbers[5:], numbers[-9:9], numbers[2:1], numbers[none:2]
numbers[::2], numbers[1::-1], numbers[:0:-1], numbers[-9::-1], numbers[9::-2], (1, 2)[1:], numbers[:]
word[1:4], word[::-1], word[-3:], word[::3], word[4:2], word[:99], ''[::-1], numbers[:1] + [9], numbers
word.strip(), word.lstrip(), word.rstrip(), word.strip('\t Ac🪚'), 'éa'.strip('è'), '\x1c\u3000a'.strip()
word.split(), ' a  b c '.split(none, 1), ' a  b c '.rsplit(none, 1), ''.split(), ' '.split(maxsplit=0)
'a,b,,c'.split(','), 'a,b,c'.split(',', 1), 'a,b,c'.rsplit(',', 1), ''.split(','), 'aaa'.rsplit('aa')
'a\nb\r\nc\rd\u2028\n'.splitlines(), ''.splitlines(), '-'.join(['a', 'b']), '-'.join(shop), ''.join([])
word.startswith(' A'), word.endswith(('x', '\t')), word.startswith(()), ''.endswith('a'), 'a'.endswith('')
'aba'.removeprefix('a'), 'aba'.removesuffix('a'), 'aba'.removesuffix('b'), 'aaaa'.count('aa')
word.find('b'), word.find('z'), 'ébéb'.rfind('b'), 'é'.rfind(''), 'éé'.count(''), 'a'.find('')
'aaa'.replace('a', 'bb'), 'aaa'.replace('a', '', 2), 'éb'.replace('', '-'), 'ab'.replace('', '-', 1)
'Straße ﬁn ǆ'.upper(), 'İ ΟΔΟΣ Σ ẞ'.lower(), 'ßa B'.capitalize(), 'ǆ'.capitalize(), "o'neil x-ray 2b".title()
shop.get('name'), shop.get('x'), shop.get('x', 1), shop.get('none', 1), shop.get('x', missing)
shop.keys() | list, shop.size.values() | list, shop.size.items() | list, shop.keys() | length
numbers.index(2), numbers.count(1), 'w' in shop.size.keys(), not {}.items()
missing | default, missing | default(1), none | default(1), '' | d(1, true), 0 | default(2, boolean=true)
word | trim, 1 | trim, missing | trim, 'xax' | trim('x'), none | string, missing | string, [1] | string
word | upper, word | lower, 'aB cD' | capitalize, "o'neil x-ray (a)b" | title, 121 | replace(1, 2)
'a\n\nb\n' | indent, 'a\n\nb' | indent(1, true), 'a\n\nb' | indent('>', blank=true), '' | indent(first=1)
odd | e, '<' | e | e, '<' + '<' | safe + '<', '<' ~ '<' | safe, (' <' | safe | trim) + '>', [1] | safe
'12' | int, ' -1_0 ' | int, '1.9' | int, 'x' | int(7), -1.9 | int, none | int, true | int, '' | int
'1e2' | float, '.5' | float, '5.' | float, '.' | float, 'x' | float(1), 2 | float, -2.5 | abs, -0.0 | abs
word | length, numbers | count, shop | length, missing | length, word | list, shop.size | list
numbers | first, numbers | last, [] | first, word | last, shop | first, missing | first, missing | list
word | reverse, numbers | reverse | list, shop.size | items | list, missing | items | list
numbers | join, numbers | join(', '), boards | join('/', attribute='cut.mm'), missing | join
numbers | sum, boards | sum('cut.mm', 1), numbers | min, ['a', 'B'] | max, ['a', 'B'] | max(true), [] | max
numbers | sort, numbers | sort(true), ['b', 'A', 'a', 'B'] | sort, ['b', 'A'] | sort(case_sensitive=true)
boards | sort(attribute='absent') | map(attribute='wood') | list, [none, none] | sort
boards | sort(attribute='cut.mm', reverse=true) | map(attribute='wood') | list, [[2], [1]] | sort(attribute='0')
{'b': 1, 'A': 2, 'c': 0} | dictsort, {'b': 1, 'A': 2} | dictsort(by='value'), {1: 1, 2: 2} | dictsort(reverse=1)
['a', 'A', 'b'] | unique | list, ['a', 'A'] | unique(true) | list, boards | unique(attribute='wood') | list
boards | map(attribute='dry') | list, boards | map(attribute='dry', default=0) | list, none | map('x') | list
['a b'] | map('replace', ' ', '_') | map('upper') | list, [0, 1, '', 'a'] | select | list
numbers | select('odd') | list, numbers | reject('>', 1) | list, numbers | select('in', [1, 2]) | list
boards | selectattr('dry') | list, boards | rejectattr('dry', 'defined') | list, none | select | list
boards | selectattr('cut.mm', 'equalto', 10) | first, not [] | select, [] | select is sequence
shop | tojson, odd | tojson, odd | tojson(ensure_ascii=true), reals | tojson, huge | tojson
shop | tojson(indent=2), [1, [2]] | tojson(indent=0), [1] | tojson(indent='\t'), (1, none) | tojson
shop | tojson(sort_keys=true, separators=(',', ':')), {1: 2, none: 1, 1.5: 0, false: reals[-1] * 2} | tojson
1 is odd, 1 is even, 6 is divisibleby 3, 6 is divisibleby(4), 1 is in numbers, 1 is eq 1, 1 is not ne 1
1 is lt 2, 2 is le 2, 1 is gt 2, 1 is ge 2, 1 is lessthan 2, 1 is greaterthan 2, none is sameas none
1 is sameas true, true is sameas true, shop is sameas shop, 1 is true, 0 is false, false is false
range(3) | list, range(1, 3) | list, range(5, 0, -2) | list, range(0) | length, range(9)[-1], 2 in range(3)
dict(a=1), dict(shop.size, h=3), dict([('a', 1)]), namespace(shop, b=2).name, namespace().x
messages, tools, documents, add_generation_prompt, bos_token, eos_token, unk_token is defined
"""

# Jinja2 fails on each of these.
FAULTY_EXPRESSIONS = r"""
missing.x
missing[0]
missing[1:]
missing + 1
missing()
'a' + none
'a' + 1
[1] + (1,)
1 ~ 2 + 3
-'a'
1 / 0
1 % 0
1.0 // 0
1 < 'a'
missing < 1
1 in 'a'
'a' in none
[] in shop
{[]: 1}
numbers[::0]
numbers['a':]
shop[1:]
numbers.append(1)
shop.update({})
numbers.index(9)
word.split('')
word.startswith(['a'])
''.join([1])
word.replace('a')
word.strip(1)
none | length
none | list
numbers | select | length
numbers | select | last
numbers | select | tojson
missing | tojson
missing | int
1 | items | list
1 | indent
[1, 'a'] | sort
shop | dictsort(by='x')
1 | nothing
1 is nothing
range(100001)
range(1, 2, 0)
1()
raise_exception('No ' ~ word)
'\x4'
'open
(1
[1 2]
1 +
dict(a=1, 2)
numbers.
@
"""

KINDS = (
    "[missing, none, true, 1, 1.5, 'a', [], (), {}, {}.keys(), [] | select, range(1), namespace()]"
)
KIND_TESTS = (
    "defined undefined none boolean integer float number string mapping sequence iterable callable"
)

STATEMENTS = [
    # White space
    "",
    "a\n\n",
    "a\r\nb\rc{{ 'd\r\ne' }}\r\n",
    "  {% if 1 %}\n  a\n \t{% endif %}\n\n  b {% if 1 %} \nc{% endif %}",
    "a \n {%- if 1 -%} \n b \n {{- 1 -}} \n c {%- endif %}\n",
    "  {%+ if 1 +%}\n  {{ 1 }}\n  {{+ 2 }}  {% endif %}  {% if 1 %}\n  {% endif %}",
    "a\n  {# one #}\n b {#- two -#} c\n  {#+ {{ three }} +#}\nd {#-#} e { f } {",
    "{{ {'a': {'b': 1}} }}{{{'a': 1}.a}} {{ 1 - 1 -}} {{-1}} {% set x = 5 % 3 %}{{x}}",
    # Conditions and loops
    "{% for n in range(4) %}{% if n == 0 %}a{% elif n == 1 %}b{% elif n == 2 %}c{% else %}d"
    "{% endif %}{% endfor %}",
    "{% for n in numbers %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, "
    "loop.last, loop.length, loop.previtem, loop.nextitem, loop.depth, loop.depth0, "
    "loop.cycle('a', 'b'), loop['index'] }}{% endfor %}",
    "{% for n in numbers if n > 1 %}{{ n, loop.index, loop.length, loop.last }}{% endfor %}",
    "{% for a in 'xy' %}{% for b in numbers if loop.first %}{{ loop.index }}{% endfor %}"
    "{{ loop.index }}{% endfor %}",
    "{% for key, (a, b) in {'k': 'xy', 'l': [1, 2]}.items() %}{{ key, a, b }}{% endfor %}",
    "{% for n in missing %}a{% else %}b{% endfor %}{% for n in 1, 2 %}{{ n }}{% else %}c{% endfor %}",
    "{% for n in numbers %}{% break %}{% else %}no turn ended{% endfor %}",
    "{% for n in range(9) %}{% if n is odd %}{% continue %}{% endif %}{% for m in 'ab' %}{{ m }}"
    "{% break %}{% endfor %}{% if n > 3 %}{% break %}{% endif %}{{ n }}{% endfor %}",
    "{% set s = namespace(done=false) %}{% for n in numbers if not s.done %}{{ n }}"
    "{% set s.done = n == 1 %}{% endfor %}",
    "{% set once = numbers | select %}{{ once | list }}{{ once | list }}",
    "{% if 0 %}{{ 1 | nothing }}{% endif %}{{ 1 | nothing if 0 else 2 }}",
    # Scopes
    "{% set x = 1 %}{% for n in numbers %}{{ x }}{% set x = x + n %}{{ x }}{% endfor %}{{ x, n }}",
    "{% if 1 %}{% set x, y = 1, 2 %}{% endif %}{% set word = word | trim %}{{ x, y, word }}",
    "{% set a = 'x' + 'y' %}{% set b = a + '1' %}{% set c = a + '2' %}{{ a, b, c }}",
    "{% set a = [0] %}{% set b = a + [1] %}{% set c = a + [2] %}{{ a, b, c }}",
    "{% set s = namespace(all=[]) %}{% for n in numbers %}{% set s.all = s.all + [n] %}"
    "{% set s.text %}<{{ n }}>{% endset %}{% endfor %}{{ s.all, s.text, s['text'] }}",
    "{% set a | trim | upper %} x{% set b = 1 %} {% endset %}{{ a, b }}"
    "{% filter replace('a', 'b') | upper %}banana{% endfilter %}",
    "{% generation %}a{% set x = 1 %}{% endgeneration %}{{ x }}",
    # Macros
    "{% macro m(a, b=a ~ '!', c=none) %}{{ a, b, c }}{% endmacro %}"
    "{{ m(1) }}{{ m(1, c=3) }}{{ m(b=2) }}{{ m(1, 2, 3) | length }}",
    "{% macro down(n) %}{{ n }}{{ down(n - 1) if n }}{{ n }}{% endmacro %}{{ down(5) }}",
    "{% set x = 1 %}{% macro m() %}{{ x, n }}{% set x = 9 %}{% endmacro %}{% set x = 2 %}"
    "{% for n in 'a' %}{% set x = 3 %}{{ m() }}{% endfor %}{{ x }}",
    "{% macro outer(a) %}{% macro inner(b) %}{{ a ~ b }}{% endmacro %}{{ inner(1) }}{% endmacro %}"
    "{{ outer('x') }}{{ outer('y') }}",
]

FAULTY_STATEMENTS = [
    "{% if 1 %}",
    "{% endif %}",
    "{% if 1 %}{% endfor %}",
    "{% for n in none %}{% endfor %}",
    "{% for a, b in numbers %}{% endfor %}",
    "{% set a, b = numbers %}",
    "{% set 1 = 2 %}",
    "{% set shop.name = 1 %}",
    "{% break %}",
    "{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}",
    "{% macro m(a) %}{% endmacro %}{{ m(1, a=2) }}",
    "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
    "{% if 1 %}{{ 1 | nothing }}{% endif %}",
    "{% for n in [] %}{{ 1 | nothing }}{% endfor %}",
    "{{ }}",
    "{{ 1",
    "{# open",
    "{% %}",
]


def printed(lines: str) -> list[str]:
    return ["{{ " + line + " }}" for line in lines.splitlines() if line]


FAULTY = printed(FAULTY_EXPRESSIONS) + FAULTY_STATEMENTS
SOUND = [
    *printed(EXPRESSIONS),
    *(
        f"{{% for x in {KINDS} %}}{{{{ (x is {test}) | int }}}}{{% endfor %}}"
        for test in KIND_TESTS.split()
    ),
    *STATEMENTS,
]
