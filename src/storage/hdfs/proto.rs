//! The fields of the NameNode's protocol that we use. Decoding skips the rest.

use prost::Message;

/// Declares proto2 messages, one field a line: `tag name: Type = wire type, label;`.
macro_rules! messages {
    ($($name:ident { $($tag:tt $field:ident: $type:ty = $wire:ident, $label:ident;)* })*) => {$(
        #[derive(Clone, PartialEq, Message)]
        pub struct $name {$(
            #[prost($wire, $label, tag = $tag)]
            pub $field: $type,
        )*}
    )*};
}

messages! {
    Named {
        1 name: String = string, required;
    }
    Permission {
        1 bits: u32 = uint32, required;
    }

    ServerDefaultsReply {
        1 defaults: ServerDefaults = message, required;
    }
    ServerDefaults {
        1 block_size: u64 = uint64, required;
        2 bytes_per_checksum: u32 = uint32, required;
        4 replication: u32 = uint32, required;
        6 encrypts_transfer: bool = bool, required;
        7 trash_interval: u64 = uint64, required;
    }

    StatusReply {
        1 status: Option<Status> = message, optional;
    }
    Status {
        1 file_type: i32 = int32, required;
        2 name: Vec<u8> = bytes, required;
        3 length: u64 = uint64, required;
        4 permission: Permission = message, required;
        5 owner: String = string, required;
        6 group: String = string, required;
        7 mtime_millis: i64 = int64, required;
        8 atime_millis: i64 = int64, required;
        10 replication: u32 = uint32, required;
        11 block_size: u64 = uint64, required;
        12 locations: Option<Locations> = message, optional;
        13 id: u64 = uint64, required;
        14 children: i32 = int32, required;
        17 erasure_policy: Option<ErasurePolicy> = message, optional;
        18 flags: u32 = uint32, required;
    }
    Locations {
        2 blocks: Vec<Vec<u8>> = bytes, repeated;
        3 under_construction: bool = bool, required;
        5 last_block_complete: bool = bool, required;
    }
    ErasurePolicy {
        1 name: String = string, required;
    }

    Locate {
        1 path: String = string, required;
        2 offset: u64 = uint64, required;
        3 length: u64 = uint64, required;
    }
    LocateReply {
        1 file: LocatedFile = message, required;
    }
    LocatedFile {
        4 last_block: LocatedBlock = message, required;
    }
    LocatedBlock {
        1 id: BlockId = message, required;
        3 replicas: Vec<Replica> = message, repeated;
        4 corrupt: bool = bool, required;
        5 token: Vec<u8> = bytes, required;
    }
    BlockId {
        1 pool: String = string, required;
        2 number: u64 = uint64, required;
        3 generation: u64 = uint64, required;
        4 length: u64 = uint64, required;
    }
    Replica {
        1 datanode: DataNode = message, required;
    }
    DataNode {
        1 ip: String = string, required;
        2 host: String = string, required;
        4 port: u32 = uint32, required;
    }

    SumBlock {
        1 header: BlockHeader = message, required;
        2 options: ChecksumOptions = message, required;
    }
    BlockHeader {
        1 id: BlockId = message, required;
        2 token: Vec<u8> = bytes, required;
    }
    ChecksumOptions {
        1 method: i32 = int32, required;
    }
    BlockOpReply {
        1 status: i32 = int32, required;
        3 sum: BlockSum = message, required;
    }
    BlockSum {
        3 bytes: Vec<u8> = bytes, required;
        4 polynomial: i32 = int32, required;
        5 options: ChecksumOptions = message, required;
    }

    List {
        1 path: String = string, required;
        2 start_after: Vec<u8> = bytes, required;
        3 with_locations: bool = bool, required;
    }
    ListReply {
        1 page: Option<Page> = message, optional;
    }
    Page {
        1 entries: Vec<Status> = message, repeated;
        2 remaining: u32 = uint32, required;
    }

    MakeDirs {
        1 path: String = string, required;
        2 masked: Permission = message, required;
        3 create_parents: bool = bool, required;
        4 unmasked: Permission = message, required;
    }
    Rename {
        1 from: String = string, required;
        2 to: String = string, required;
        3 overwrite: bool = bool, required;
    }
    Delete {
        1 path: String = string, required;
        2 recursive: bool = bool, required;
    }

    SetPermission {
        1 path: String = string, required;
        2 permission: Permission = message, required;
    }
    SetReplication {
        1 path: String = string, required;
        2 replication: u32 = uint32, required;
    }
    SetOwner {
        1 path: String = string, required;
        2 owner: Option<String> = string, optional;
        3 group: Option<String> = string, optional;
    }
    SetTimes {
        1 path: String = string, required;
        2 mtime_millis: i64 = int64, required;
        3 atime_millis: i64 = int64, required;
    }
    SetAcl {
        1 path: String = string, required;
        2 entries: Vec<AclEntry> = message, repeated;
    }
    AclReply {
        1 acl: Acl = message, required;
    }
    Acl {
        4 entries: Vec<AclEntry> = message, repeated;
    }
    AclEntry {
        1 class: i32 = int32, required;
        2 scope: i32 = int32, required;
        3 permissions: u32 = uint32, required;
        4 name: Option<String> = string, optional;
    }
    GroupsReply {
        1 groups: Vec<String> = string, repeated;
    }
    ListZones {
        1 after_id: i64 = int64, required;
    }

    Create {
        1 path: String = string, required;
        2 masked: Permission = message, required;
        3 client: String = string, required;
        4 flags: u32 = uint32, required;
        5 create_parents: bool = bool, required;
        6 replication: u32 = uint32, required;
        7 block_size: u64 = uint64, required;
        9 unmasked: Permission = message, required;
    }
    Append {
        1 path: String = string, required;
        2 client: String = string, required;
        3 flags: u32 = uint32, required;
    }
    Lease {
        1 path: String = string, required;
        2 client: String = string, required;
    }
}

impl Named {
    pub fn new(name: &str) -> Self {
        Self { name: name.into() }
    }
}

impl Status {
    pub fn is_dir(&self) -> bool {
        self.file_type == 1
    }

    pub fn is_file(&self) -> bool {
        self.file_type == 2
    }

    pub fn mode(&self) -> u32 {
        self.permission.bits & 0o1777
    }

    pub fn has_acl(&self) -> bool {
        self.has_flag(0)
    }

    pub fn is_encrypted(&self) -> bool {
        self.has_flag(1)
    }

    /// Hadoop 2 has no `flags`, and keeps them above the permission bits.
    fn has_flag(&self, bit: u32) -> bool {
        (self.flags | self.permission.bits >> 12) & (1 << bit) != 0
    }
}
