//! Private code, own allocators, async, and workspaces of every shape.
