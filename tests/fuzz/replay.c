/* Runs a target on files, without libFuzzer, and prints whether it accepted each. */
#include "target.h"

#include "base/file.h"

int main(int argc, char **argv)
{
    fuzz_target *target = fuzz_target_named(argc > 1 ? argv[1] : "");
    for (int i = 2; i < argc; i++) {
        mapped_file file;
        tenon_error error;
        if (file_map(argv[i], &file, &error) != TENON_OK) {
            fprintf(stderr, "%s\n", error.message);
            return 2;
        }
        printf("%s: ", argv[i]);
        fflush(stdout);
        puts(target((fuzz_input){file.bytes, file.size}) ? "accepted" : "refused");
        file_unmap(&file);
    }
    return 0;
}
