lurcher_library(lab SOURCES guest_shell.cpp image.cpp initramfs.cpp lab.cpp PUBLIC lurcher_hosts)
lurcher_embed(lurcher_lab lab_scripts FILES fetch-kernel.sh init.sh)
