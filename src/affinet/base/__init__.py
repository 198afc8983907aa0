"""What every layer uses: errors, growable arrays, the kernel decorator, threads and progress."""
