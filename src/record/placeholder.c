/* An empty library to link the recorder against, which gives it its need for RK_REAL_DRIVER. */
const char rk_placeholder;
