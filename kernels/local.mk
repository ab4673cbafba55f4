# Kernels become PTX text inside rekern, which the driver compiles for whatever card it has.

kernels/fingerprint.ptx: kernels/fingerprint.cu kernels/fingerprint.h
	@$(MKDIR_P) kernels
	$(AM_V_GEN)$(NVCC) $(NVCCFLAGS) -arch=compute_75 -ptx -o $@ $<

kernels/fingerprint_ptx.c: kernels/fingerprint.ptx kernels/embed.sh
	$(AM_V_GEN)$(srcdir)/kernels/embed.sh rk_fingerprint_ptx $< > $@.tmp && mv $@.tmp $@

EXTRA_DIST += kernels/embed.sh kernels/fingerprint.cu kernels/fingerprint.h kernels/lower.sed
CLEANFILES += kernels/fingerprint.ptx kernels/fingerprint_ptx.c
