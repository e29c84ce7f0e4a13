# What pkg-config, CMake, module systems and bash need to find an installation.
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = packaging/shmcoll.pc

cmakedir = $(libdir)/cmake/shmcoll
cmake_DATA = packaging/shmcollConfig.cmake packaging/shmcollConfigVersion.cmake

completiondir = $(datadir)/bash-completion/completions
completion_DATA = packaging/completions/shmcoll

# A modulefile is named after its version.
moduledir = $(datadir)/modulefiles/shmcoll
module_DATA = packaging/modules/shmcoll/$(VERSION)
preload_moduledir = $(datadir)/modulefiles/shmcoll-preload
preload_module_DATA = packaging/modules/shmcoll-preload/$(VERSION)

fill_in_paths = $(MKDIR_P) $(@D) && $(fill_in) -e 's|@prefix[@]|$(prefix)|; s|@bindir[@]|$(bindir)|' \
	-e 's|@datadir[@]|$(datadir)|' \
	-e "s|@includedir_from_libdir[@]|`realpath -ms --relative-to='$(libdir)' '$(includedir)'`|"

packaging/shmcollConfig.cmake: packaging/shmcollConfig.cmake.in config.status
	$(AM_V_GEN)$(fill_in_paths) $(srcdir)/$@.in >$@
packaging/shmcollConfigVersion.cmake: packaging/shmcollConfigVersion.cmake.in config.status
	$(AM_V_GEN)$(fill_in_paths) $(srcdir)/$@.in >$@
$(completion_DATA): packaging/completion.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp $(srcdir)/packaging/completion.bash $@
$(module_DATA): packaging/modulefile.in config.status
	$(AM_V_GEN)$(fill_in_paths) $(srcdir)/packaging/modulefile.in >$@
$(preload_module_DATA): packaging/modulefile-preload.in config.status
	$(AM_V_GEN)$(fill_in_paths) $(srcdir)/packaging/modulefile-preload.in >$@

CLEANFILES += $(cmake_DATA) $(completion_DATA) $(module_DATA) $(preload_module_DATA)
EXTRA_DIST += packaging/completion.bash packaging/modulefile.in packaging/modulefile-preload.in \
	packaging/shmcollConfig.cmake.in packaging/shmcollConfigVersion.cmake.in
