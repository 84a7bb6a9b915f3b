# Strips what a browser does not need from the viewer's modules: comments, imports and indentation.
s#/\*\* ([^*]|\*[^/])*\*/ ?##g
/^ *\/\*\*$/,/\*\/$/d
/^ *\/\//d
/^import /d
s/^export //
s/^ +//
/^$/d
