# Turns nvcc's PTX for the file `source` into C++ that compiles the same file for the host and lists
# its kernels. A kernel that the host lacks, or whose parameters differ in size, does not compile.

BEGIN {
    by_name = "LC_ALL=C sort -t '\"' -k 2,2"
    print "#include \"tests/cudasim/kernel/shim.hpp\""
    print "#include \"" source "\""
    print "const sim_kernel sim_kernels[] = {"
    fflush()
}

# .visible .entry name(
/^(\.[a-z]+ )?\.entry / {
    name = $0
    sub(/.*\.entry /, "", name)
    sub(/\(.*/, "", name)
    sizes = ""
    bound = 1024
}

# .param .u64 name_param_0,    or    .param .align 8 .b8 name_param_0[16]
name != "" && $1 == ".param" {
    match($0, /\.[bfsu][0-9]+/)
    size = substr($0, RSTART + 2, RLENGTH - 2) / 8
    if (match($0, /\[[0-9]+\]/)) size *= substr($0, RSTART + 1, RLENGTH - 2)
    sizes = sizes (sizes == "" ? "" : ", ") size
}

# .maxntid 256, 1, 1
name != "" && $1 == ".maxntid" { bound = $2 + 0 }

name != "" && $1 == "{" {
    printf "    sim::entry<%s>::describe<%s>(\"%s\", %d),\n", name, sizes, name, bound | by_name
    name = ""
}

END {
    close(by_name)
    print "};"
    print "const size_t sim_kernel_count = sizeof sim_kernels / sizeof sim_kernels[0];"
}
